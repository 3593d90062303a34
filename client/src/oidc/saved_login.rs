//! A user's OIDC settings and tokens in a kubeconfig file.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use serde_json::Value;

use super::issuer::{Settings, Tokens};

/// The file is open for writing, and no other valetctl refreshes a token in it until this is dropped.
pub(super) struct SavedLogin<'a> {
    file: File,
    user: &'a str,
}

impl<'a> SavedLogin<'a> {
    pub async fn lock(path: &Path, user: &'a str) -> io::Result<Self> {
        let file = File::options().read(true).write(true).open(path)?;
        let file = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??;
        Ok(Self { file, user })
    }

    pub fn settings(&self) -> io::Result<Settings> {
        let mut kubeconfig = parse(&self.read()?)?;
        let settings = self.settings_in(&mut kubeconfig)?.iter();
        Ok(settings.filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned()))).collect())
    }

    /// Writes in place, which keeps the file's owner, its mode and the links to it.
    pub fn save(&self, tokens: &Tokens) -> io::Result<()> {
        let mut text = self.read()?;
        let mut kubeconfig = parse(&text)?;
        for (name, token) in [("id-token", Some(&tokens.id_token)), ("refresh-token", tokens.refresh_token.as_ref())] {
            let Some(token) = token else { continue };
            if let Some(Value::String(old)) = self.settings_in(&mut kubeconfig)?.insert(name.into(), (**token).into()) {
                text = text.replacen(&old, token, 1);
            }
        }
        // The edited text keeps its comments. It is wrong if a token was missing, escaped, or also stands elsewhere.
        if parse(&text).ok().as_ref() != Some(&kubeconfig) {
            text = serde_saphyr::to_string(&kubeconfig).map_err(io::Error::other)?;
        }
        let mut file = &self.file;
        file.rewind()?;
        file.write_all(text.as_bytes())?;
        file.set_len(text.len() as u64)?;
        file.sync_all()
    }

    fn read(&self) -> io::Result<String> {
        (&self.file).rewind()?;
        io::read_to_string(&self.file)
    }

    fn settings_in<'k>(&self, kubeconfig: &'k mut Value) -> io::Result<&'k mut serde_json::Map<String, Value>> {
        let mut users = kubeconfig.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
        let user = users.find(|user| user["name"] == self.user);
        let settings = user.and_then(|user| user.pointer_mut("/user/auth-provider/config")?.as_object_mut());
        settings.ok_or_else(|| io::Error::other("the user is no longer there"))
    }
}

/// The parser's own error would quote the file, which holds credentials.
fn parse(text: &str) -> io::Result<Value> {
    let options = serde_saphyr::options! { strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|_| io::Error::other("it is not one YAML document"))
}
