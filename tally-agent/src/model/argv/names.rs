//! Which names of options, variables, headers and keys announce a secret.

/// Every secret name holds one of these.
pub const HINTS: &str =
    "pass pwd _pw -pw secret token key auth cred cookie jwt bearer sig= signature";

/// Words that mean a secret wherever they stand in a name, even joined on: `PGPASSWORD_2`.
const STRONG: &[&str] =
    &["password", "passwd", "passphrase", "secret", "token", "apikey", "credentials"];

/// Words that mean a secret at the end of a name.
const FINAL: &str = "pass pwd pw jwt bearer passcode passin passout sshpass storepass keypass dbpass \
    requirepass masterauth srcstorepass deststorepass srckeypass destkeypass auth \
    authorization credential creds cookie setcookie secretkey accesskey privatekey \
    authkey authtoken accesstoken clientsecret";

/// What makes a `key` secret, unlike that of `sort --key`.
const KINDS_OF_KEY: &str = "api access secret private account app application auth client \
    encryption license master session shared signing storage subscription admin deploy certificate";

/// Last words that say something about a secret: `--password-file`.
const ABOUT: &str = "file files path dir directory fd stdin env var name names id type ttl url uri endpoint \
    length len size limit count command cmd helper prompt policy store format mode method \
    expiry lifetime timeout enabled required authentication encryption ref arn header provider";

/// First words of switches: `--no-password`.
const SWITCHES: &str = "no ask prompt skip use with without enable disable show print allow max";

/// How firmly the syntax says that a name has a value.
#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// `name=value` or `--name value`.
    Assigned,
    /// `?name=value` in a URL.
    Query,
    /// `name: value` or `-name value`, which `token.c:12` and `-lsecret x.o` resemble.
    Bare,
}

pub fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

pub fn is_secret(name: &str, usage: Usage) -> bool {
    let lowered = name.to_ascii_lowercase();
    if matches!(name, "PWD" | "OLDPWD") || !(lowered == "sig" || has_hint(&lowered)) {
        return false;
    }
    let parts = parts(name, &lowered);
    let (Some(&first), Some((&last, before))) = (parts.first(), parts.split_last()) else {
        return false;
    };
    let is_variable = !name.bytes().any(|byte| byte.is_ascii_lowercase());
    let is_switch = (name.starts_with('-') || usage == Usage::Bare) && listed(SWITCHES, first);
    if is_switch || (listed(ABOUT, last) && !lowered.ends_with("secret_id")) {
        return false;
    }
    match (last, before.last()) {
        ("key" | "sig" | "signature", _) if usage == Usage::Query => true,
        ("key", Some(&kind)) if is_variable => !listed("public gpg sort cache primary", kind),
        ("pass", Some(&"debug")) => false,
        _ if parts.windows(2).any(|pair| pair[1] == "key" && listed(KINDS_OF_KEY, pair[0])) => true,
        _ if is_variable && last.ends_with("pass") => !listed("askpass getpass bypass", last),
        _ if listed(FINAL, last) => true,
        _ if usage == Usage::Bare => STRONG.contains(&last) || last.ends_with("password"),
        _ => parts.iter().any(|part| {
            let stem = part.trim_end_matches(|c: char| c.is_ascii_digit());
            STRONG.iter().any(|word| stem.ends_with(word))
        }),
    }
}

/// A value that picks a behaviour or names a file: `--auth=none`, a video encoder's `-pass 2`.
pub fn is_harmless(name: &str, value: &str) -> bool {
    match name.rsplit(['-', '_']).next().unwrap_or(name) {
        _ if matches!(value, "true" | "false") => true,
        "pass" => matches!(value, "1" | "2"),
        "auth" if listed("none trust md5 peer scram-sha-256 basic", value) => true,
        "auth" | "credentials" | "CREDENTIALS" => value.starts_with('/'),
        "secret" => value.starts_with("id="),
        // rustc's `--extern token=libtoken.rlib`.
        _ => {
            let path = value.split(' ').next().unwrap_or(value);
            path.contains("/lib")
                && [".rlib", ".rmeta", ".so"].iter().any(|end| path.ends_with(end))
        }
    }
}

fn has_hint(lowered: &str) -> bool {
    HINTS.split(' ').any(|hint| lowered.contains(hint))
}

pub fn listed(list: &str, word: &str) -> bool {
    list.contains(word) && list.split(' ').any(|entry| entry == word)
}

/// The lower-case words of `snake_case`, `kebab-case`, `dotted.names` and `camelCase`.
fn parts<'a>(name: &str, lowered: &'a str) -> Vec<&'a str> {
    let same_word = |a: &u8, b: &u8| {
        let is_hump = a.is_ascii_lowercase() && b.is_ascii_uppercase();
        a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && !is_hump
    };
    let mut rest = lowered;
    let parts = name.as_bytes().chunk_by(same_word).map(|chunk| {
        let part;
        (part, rest) = rest.split_at(chunk.len());
        part
    });
    parts.filter(|part| !matches!(*part, "-" | "_" | ".")).collect()
}
