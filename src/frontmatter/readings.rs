//! What YAML 1.1 makes of an unquoted scalar. The extension does not say which YAML it means.

use serde_json::Value;

/// The boolean or number that YAML 1.1 reads, if it reads one.
pub fn yaml_1_1(plain: &str) -> Option<Value> {
    match plain {
        "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "y" | "Y" | "true" | "True" | "TRUE" => {
            Some(true.into())
        }
        "no" | "No" | "NO" | "off" | "Off" | "OFF" | "n" | "N" | "false" | "False" | "FALSE" => {
            Some(false.into())
        }
        _ => {
            let unsigned = plain.strip_prefix(['-', '+']).unwrap_or(plain);
            let sign = if plain.starts_with('-') { -1.0 } else { 1.0 };
            let starts_like_a_number =
                unsigned.starts_with(|first: char| first.is_ascii_digit() || first == '.');
            magnitude(&unsigned.replace('_', ""))
                .filter(|_| starts_like_a_number)
                .map(|number| (sign * number).into())
        }
    }
}

fn magnitude(digits: &str) -> Option<f64> {
    let radix = |digits: &str, radix| u64::from_str_radix(digits, radix).ok().map(|number| number as f64);
    if let Some(binary) = digits.strip_prefix("0b") {
        radix(binary, 2)
    } else if let Some(hex) = digits.strip_prefix("0x") {
        radix(hex, 16)
    } else if digits.contains(':') {
        digits.split(':').try_fold(0.0, |sum, part| Some(sum * 60.0 + part.parse::<f64>().ok()?))
    } else if digits.contains('.') {
        digits.parse().ok()
    } else {
        radix(digits, if digits.starts_with('0') { 8 } else { 10 })
    }
}

/// The day of a YAML 1.1 date or timestamp.
pub fn date(plain: &str) -> Option<&str> {
    let (day, time) = plain.split_at_checked(10)?;
    let is_day = day.bytes().enumerate().all(|(index, byte)| match index {
        4 | 7 => byte == b'-',
        _ => byte.is_ascii_digit(),
    });
    let is_time = time.strip_prefix(['T', 't', ' ']).is_some_and(|time| {
        time.contains(':') && time.bytes().all(|byte| b"0123456789:.+- Z".contains(&byte))
    });
    (is_day && (time.is_empty() || is_time)).then_some(day)
}

/// Whether readers of YAML 1.1 and 1.2 can be expected to disagree on this scalar.
pub fn is_contested(plain: &str, core: &Value) -> bool {
    match (yaml_1_1(plain), core) {
        (Some(old), Value::Number(_)) => old.as_f64() != core.as_f64(),
        // The YAML 1.1 spec has one-letter booleans, but its common readers do not.
        (Some(old), _) => old != *core && plain.len() > 1,
        (None, _) => core.is_number() || date(plain).is_some(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn the_old_readings() {
        for (plain, expected) in
            [("no", json!(false)), ("017", json!(15.0)), ("1:30", json!(90.0)), ("-1_000", json!(-1000.0))]
        {
            assert_eq!(yaml_1_1(plain), Some(expected));
        }
        assert_eq!(
            [yaml_1_1("1.4.2"), yaml_1_1("0o17"), yaml_1_1("1e3"), yaml_1_1("_1")],
            [None, None, None, None]
        );
        assert_eq!([date("2026-03-09T10:00:00Z"), date("2026-03-09 or so")], [Some("2026-03-09"), None]);
    }
}
