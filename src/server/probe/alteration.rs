//! The usual ways in which a text comes to be unlike its manifest. They are tried while its bytes are at hand.

use crate::server::observation::ManifestItem;
use sha2::{Digest, Sha256};

#[derive(Clone, Copy)]
pub enum Alteration {
    DecodedAsUtf8,
    DecodedAsLatin1,
    LineEnds,
    BomDropped,
    LastLineEnd,
    SizeInCharacters,
}

impl Alteration {
    /// `digest` is that of `text`.
    pub fn find(text: &str, digest: [u8; 32], listed: &ManifestItem) -> Option<Self> {
        let due = listed.digest?;
        if due == digest {
            let size = listed.size().filter(|size| *size != text.len() as u64)?;
            let lengths = [text.chars().count(), text.encode_utf16().count()];
            return lengths.map(|length| length as u64).contains(&size).then_some(Self::SizeInCharacters);
        }
        let undone: [(Self, &dyn Fn() -> Vec<u8>); 6] = [
            (Self::LineEnds, &|| text.replace("\r\n", "\n").into()),
            (Self::LineEnds, &|| text.replace('\n', "\r\n").into()),
            (Self::BomDropped, &|| format!("\u{feff}{text}").into()),
            (Self::LastLineEnd, &|| format!("{text}\n").into()),
            (Self::LastLineEnd, &|| text.strip_suffix('\n').unwrap_or_default().into()),
            (Self::DecodedAsLatin1, &|| {
                text.chars().filter_map(|character| u8::try_from(character).ok()).collect()
            }),
        ];
        let proven = undone.iter().find(|(_, undo)| <[u8; 32]>::from(Sha256::digest(undo())) == due);
        proven.map(|(alteration, _)| *alteration).or(text.contains('\u{fffd}').then_some(Self::DecodedAsUtf8))
    }

    pub fn explanation(self) -> &'static str {
        match self {
            Self::DecodedAsUtf8 => {
                "the text holds U+FFFD, so the bytes were likely decoded as UTF-8; send a file that is not UTF-8 as `blob`"
            }
            Self::DecodedAsLatin1 => {
                "the bytes were decoded as Latin-1; send a file that is not UTF-8 as `blob`"
            }
            Self::LineEnds => "the line ends were converted between CRLF and LF",
            Self::BomDropped => "the byte order mark was dropped",
            Self::LastLineEnd => "the last line end was added or dropped",
            Self::SizeInCharacters => "the manifest counts characters, not bytes",
        }
    }
}
