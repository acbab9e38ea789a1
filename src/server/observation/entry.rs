//! What can be made of a skill entry, kept small. A malformed part is left out: the wire rules report it.

use std::borrow::Cow;
use std::collections::BTreeSet;

use serde_json::Value;

use super::{Digest, uri};
use crate::util::ids::fingerprint;
use crate::wire::json::{field, member};

/// One file, as a manifest describes it. A run keeps one for every file of the server, so it is small.
#[derive(Clone, Debug, PartialEq)]
pub struct ManifestItem {
    /// The path, and then the URI unless that is the skill's root and the path.
    text: Box<str>,
    path_end: u32,
    pub digest: Option<Digest>,
    /// As bytes, which need no padding.
    size: Option<[u8; 8]>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Manifest {
    /// In path order.
    Files(Box<[ManifestItem]>),
    Dynamic,
    Unusable,
}

#[derive(Debug, PartialEq)]
pub struct Entry {
    pub uri: Box<str>,
    frontmatter: Box<str>,
    pub manifest: Manifest,
    /// Equal for entries that say the same, however they order and spell it.
    pub version: u64,
    /// How many items of the manifest name no file of the skill.
    pub unusable_files: u32,
    /// Its frontmatter, URIs, digests and sizes are of the right types.
    pub is_well_formed: bool,
}

impl Entry {
    pub fn read(entry: &Value) -> Option<Self> {
        let (uri, frontmatter) = (field(entry, "uri").as_str()?, field(entry, "frontmatter"));
        let (root, resources) = (uri.strip_suffix("/SKILL.md")?, field(entry, "resources"));
        let items = resources.as_array().map_or(&[][..], Vec::as_slice);
        let mut files = Vec::with_capacity(items.len());
        files.extend(items.iter().filter_map(|item| ManifestItem::read(root, item)));
        files.sort_by(|a, b| a.path().cmp(b.path()));
        let unusable_files = (items.len() - files.len()) as u32;
        let described = Vec::from_iter(files.iter().map(|file| (file.path(), &file.digest, file.size())));
        let version = fingerprint((
            uri::canonical(uri),
            frontmatter,
            described,
            unusable_files,
            resources.is_array(),
            resources == "dynamic",
        ));
        let manifest = match resources {
            Value::Array(_) => Manifest::Files(files.into()),
            _ if resources == "dynamic" => Manifest::Dynamic,
            _ => Manifest::Unusable,
        };
        Some(Self {
            uri: uri.into(),
            frontmatter: serde_json::to_string(frontmatter).ok()?.as_str().into(),
            manifest,
            version,
            unusable_files,
            is_well_formed: frontmatter.is_object() && items.iter().all(ManifestItem::is_well_formed),
        })
    }

    pub fn root(&self) -> &str {
        &self.uri[..self.uri.len() - "/SKILL.md".len()]
    }

    /// Stands for this version of this skill.
    pub fn identity(&self) -> u64 {
        fingerprint((&self.uri, self.files().iter().map(|file| file.digest).collect::<Vec<_>>()))
    }

    /// SKILL.md counts even where the manifest leaves it out.
    pub fn file_count(&self) -> usize {
        let paths = self.files().chunk_by(|one, other| one.path() == other.path()).count();
        paths + self.unusable_files as usize + usize::from(self.file("SKILL.md").is_none())
    }

    pub fn frontmatter(&self) -> Value {
        serde_json::from_str(&self.frontmatter).unwrap_or_default()
    }

    pub fn files(&self) -> &[ManifestItem] {
        if let Manifest::Files(files) = &self.manifest { files } else { &[] }
    }

    pub fn file(&self, path: &str) -> Option<&ManifestItem> {
        self.files().binary_search_by(|file| file.path().cmp(path)).ok().map(|index| &self.files()[index])
    }

    /// The URI of one of its files, as the manifest spells it.
    pub fn uri_of<'a>(&self, file: &'a ManifestItem) -> Cow<'a, str> {
        match &file.text[file.path_end as usize..] {
            "" => [self.root(), "/", file.path()].concat().into(),
            uri => uri.into(),
        }
    }

    pub fn file_uris(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.files().iter().map(|file| self.uri_of(file))
    }

    /// The URI of each folder below the root that holds a file at any depth, in each of its spellings.
    pub fn folder_uris(&self) -> Vec<String> {
        let mut folders = BTreeSet::new();
        for file in self.file_uris() {
            for folder in uri::ancestors(&file) {
                if uri::inside(self.root(), folder).is_some() {
                    folders.insert(folder.to_owned());
                }
            }
        }
        Vec::from_iter(folders)
    }

    /// `resources` is neither a list nor "dynamic".
    pub fn has_no_manifest(&self) -> bool {
        self.manifest == Manifest::Unusable
    }

    /// Whether the manifest lists files, and this is not one of them.
    pub fn omits(&self, path: &str) -> bool {
        matches!(self.manifest, Manifest::Files(_)) && self.file(path).is_none()
    }

    pub fn frontmatter_difference(&self, other: &Self) -> Option<String> {
        (self.frontmatter != other.frontmatter && self.frontmatter() != other.frontmatter())
            .then(|| format!("frontmatter {} against {}", self.frontmatter, other.frontmatter))
    }

    /// The first thing in which two entries of one skill differ.
    pub fn difference(&self, other: &Self) -> Option<String> {
        if self.version == other.version {
            return None;
        }
        if let Some(difference) = self.frontmatter_difference(other) {
            return Some(difference);
        }
        if std::mem::discriminant(&self.manifest) != std::mem::discriminant(&other.manifest) {
            return Some("the form of resources".into());
        }
        let facts = |entry: &Self, path| entry.file(path).map(|file| (file.digest, file.size));
        let mut paths = self.files().iter().chain(other.files()).map(|file| file.path());
        paths.find(|path| facts(self, path) != facts(other, path)).map(|path| {
            let [one, two] =
                [self, other].map(|entry| entry.file(path).map_or("absent".into(), ManifestItem::summary));
            format!("{path}: {one} against {two}")
        })
    }

    /// About how many bytes it takes to keep. Each file counts with its whole URI, which some checks spell out.
    pub fn weight(&self) -> usize {
        let per_file = size_of::<ManifestItem>() + self.root().len() + 81;
        let files: usize = self.files().iter().map(|file| per_file + file.text.len()).sum();
        256 + 3 * self.uri.len() + self.frontmatter.len() + files
    }
}

impl ManifestItem {
    fn read(root: &str, item: &Value) -> Option<Self> {
        let uri = field(item, "uri").as_str()?;
        let path = uri::inside(root, uri)?;
        let digest = field(item, "digest").as_str().and_then(|digest| {
            let mut bytes = [0; 32];
            hex::decode_to_slice(digest.strip_prefix("sha256:")?, &mut bytes).ok().map(|()| bytes)
        });
        let is_plain = uri.strip_prefix(root).and_then(|rest| rest.strip_prefix('/')) == Some(&*path);
        Some(Self {
            text: if is_plain { (*path).into() } else { format!("{path}{uri}").into() },
            path_end: path.len().try_into().ok()?,
            digest,
            size: whole_number(field(item, "size")).map(u64::to_ne_bytes),
        })
    }

    fn is_well_formed(item: &Value) -> bool {
        field(item, "uri").is_string()
            && field(item, "digest")
                .as_str()
                .is_some_and(|digest| !digest.bytes().any(|byte| byte.is_ascii_uppercase()))
            && member(item, "size").is_none_or(|size| whole_number(size).is_some())
    }

    /// Decoded, below the skill's root.
    pub fn path(&self) -> &str {
        &self.text[..self.path_end as usize]
    }

    pub fn size(&self) -> Option<u64> {
        self.size.map(u64::from_ne_bytes)
    }

    pub fn summary(&self) -> String {
        let digest =
            self.digest.map_or("no digest".into(), |digest| format!("sha256:{}", hex::encode(digest)));
        format!("{digest}, {} bytes", self.size().map_or("?".into(), |size| size.to_string()))
    }
}

/// A non-negative integer. In JSON Schema `44.0` is one.
pub fn whole_number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| {
        value.as_f64().filter(|number| *number >= 0.0 && number.fract() == 0.0).map(|number| number as u64)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_root_weighs_once_for_each_file() {
        let root = format!("skill://{}", "a".repeat(1000));
        let resources = Vec::from_iter((0..100).map(|number| json!({"uri": format!("{root}/{number}.md")})));
        let entry = Entry::read(&json!({"uri": format!("{root}/SKILL.md"), "resources": resources})).unwrap();
        assert!(entry.weight() > 100 * root.len());
    }

    #[test]
    fn each_file_keeps_the_spelling_of_its_uri() {
        let uris = ["skill://a/SKILL.md", "skill://A/d/e/b.md", "skill://a/d/caf%C3%A9.md"];
        let resources = Vec::from_iter(uris.map(|uri| json!({"uri": uri, "size": u64::MAX})));
        let entry = Entry::read(&json!({"uri": uris[0], "resources": resources})).unwrap();
        let files = entry.files().iter().map(|file| (file.path(), file.size()));
        let due = ["SKILL.md", "d/café.md", "d/e/b.md"].map(|path| (path, Some(u64::MAX)));
        assert_eq!(Vec::from_iter(files), due);
        assert_eq!(Vec::from_iter(entry.file_uris()), [uris[0], uris[2], uris[1]]);
        assert_eq!(entry.folder_uris(), ["skill://A/d", "skill://A/d/e", "skill://a/d"]);
    }
}
