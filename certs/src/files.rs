//! A certificate and a key that someone else keeps in files.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use valet_runtime::Runtime;

use crate::{error::Error, pair::Pair, resolver::Resolver};

/// Reading the files, unlike watching them, works however they are replaced:
/// in place, by renaming, or by the kubelet's swap of a linked folder.
const POLL: Duration = Duration::from_millis(500);

/// Serves the pair in these files, and each sound pair that later replaces it.
pub async fn from_files(runtime: &Runtime, cert: PathBuf, key: PathBuf) -> Result<Arc<Resolver>, Error> {
    let first = (read(&cert).await?, read(&key).await?);
    let resolver = Resolver::new(&runtime.metrics);
    resolver.serve(&Pair::parse(&first.0, &first.1)?);
    tokio::spawn(reload(resolver.clone(), cert, key, first));
    Ok(resolver)
}

async fn reload(resolver: Arc<Resolver>, cert: PathBuf, key: PathBuf, first: (Vec<u8>, Vec<u8>)) {
    let mut judged = Some(first);
    let mut previous = judged.clone();
    loop {
        tokio::time::sleep(POLL).await;
        let files = tokio::try_join!(read(&cert), read(&key));
        let content = files.as_ref().ok().cloned();
        // A chain cut off between two certificates parses, so wait until the files hold still.
        let still = content == previous;
        previous.clone_from(&content);
        if still && content != judged {
            judged = content;
            match files.and_then(|(chain, key)| Pair::parse(&chain, &key)) {
                Ok(pair) => resolver.serve(&pair),
                Err(error) => resolver.note_error(&error),
            }
        }
    }
}

async fn read(path: &Path) -> Result<Vec<u8>, Error> {
    tokio::fs::read(path).await.map_err(|reason| Error::Read { path: path.to_owned(), reason })
}
