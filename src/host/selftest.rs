//! The proof that each check of a host can fail: the reference host, clean and with each fault.

use super::reference::faults::{self, FaultyHost};
use super::stage::Subject;
use super::{Findings, Scope, cases, conclude, drive};
use crate::finding::Ledger;
use crate::report::{Policy, Report};
use crate::spec::Profile;

const CLEAN: &str = "reference-host";

pub struct SelftestCase {
    pub name: &'static str,
    /// The requirement that must fail or warn. With none, nothing may.
    pub trips: Option<&'static str>,
}

pub fn selftest_cases() -> Vec<SelftestCase> {
    let faulty = faults::all().map(|fault| SelftestCase { name: fault.name, trips: Some(fault.trips) });
    [SelftestCase { name: CLEAN, trips: None }].into_iter().chain(faulty).collect()
}

/// Checks the reference host in this process. With a fault, only the cases of that fault's rule are played.
pub async fn selftest(name: &str) -> Report {
    let fault = faults::all().find(|fault| fault.name == name);
    let only = Vec::from_iter(fault.map(|fault| fault.trips.to_owned()));
    let scope = Scope::new(Profile::Package, &only).expect("a fault names a rule for hosts");
    let (ledger, mut findings) = (Ledger::default(), Findings::default());
    let work = async {
        let host = FaultyHost::new(Some(name).filter(|name| *name != CLEAN))?;
        let chosen = cases::all().filter(|case| scope.calls_for(case));
        drive(Subject::Reference(host.into()), chosen, &ledger, &mut findings).await
    };
    work.await.unwrap_or_else(|error| ledger.error(error));
    conclude(name, findings, &ledger, &scope, &Policy::default())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::report::{Format, Status, Verdict};
    use crate::runtime::block_on;

    #[test]
    fn the_reference_host_passes_every_checked_rule() {
        let report = block_on(selftest(CLEAN));
        assert_eq!(report.verdict, Verdict::Pass, "{}", report.render(Format::Text, false));
        let others = report.results.iter().filter(|outcome| outcome.status != Status::Pass);
        let others: Vec<_> =
            others.filter(|outcome| crate::spec::requirement(&outcome.requirement).is_checked()).collect();
        // It declares the extension, so it needs no fallback.
        assert!(matches!(others[..], [only] if only.requirement == "pkg.host.search"), "{others:#?}");
    }

    #[test]
    fn every_fault_trips_its_rule() {
        let missed = faults::all().filter_map(|fault| {
            let report = block_on(selftest(fault.name));
            let expected =
                if crate::spec::requirement(fault.trips).is_binding() { Status::Fail } else { Status::Warn };
            (report.results[0].status != expected).then(|| report.render(Format::Text, true))
        });
        let missed: String = missed.collect();
        assert!(missed.is_empty(), "{missed}");
    }

    #[test]
    fn every_checked_rule_has_a_case_and_a_fault_of_its_own_name() {
        let checked: BTreeSet<_> = Scope::new(Profile::Package, &[]).unwrap().checked().collect();
        assert_eq!(faults::all().map(|fault| fault.trips).collect::<BTreeSet<_>>(), checked);
        let judged = cases::all().flat_map(|case| case.rules).chain(&crate::host::traffic::RULES);
        assert_eq!(judged.copied().collect::<BTreeSet<_>>(), checked);
        assert_eq!(
            faults::all().map(|fault| fault.name).collect::<BTreeSet<_>>().len(),
            faults::all().count()
        );
    }
}
