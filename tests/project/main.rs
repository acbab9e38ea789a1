//! The shape of the project itself.

mod generated;
mod layers;
mod upstream;

fn in_checkout(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}
