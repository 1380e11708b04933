//! Options that are secret only for certain programs: `mysql -px`, but not `mkdir -p`.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::Regex;

use super::{Spans, names, shell, words};

/// How programs' names start, and a pattern for the words after the name, in which a space
/// separates words, `.` stays within one, and each group is a secret.
const RULES: &[(&[&str], &str)] = &[
    (&["mysql", "mariadb"], r" -[ABNfstv]*p(.+)"),
    (&["mysqladmin", "mariadb-admin", "nmcli"], r" (?:password|wifi-sec\Wpsk) (.+)"),
    // A user with an empty password is an API key.
    (
        &["curl", "etcdctl"],
        r" (?:-[#46fgGiIkLNOsSv]*[uUE] ?|--(?:proxy-)?user[ =]|--cert[ =])(?:.*?:(.+)|(.+):)",
    ),
    (&["curl"], r" -[fgiIkLsSv]*b ?(.*=.*)| --oauth2-bearer (.+)"),
    (&["http\0", "http "], r" -a .*?:(.+)"),
    (&["sshpass"], r"^(?: -v| -P .*)* -v?p ?(.+)"),
    (&["redis-cli", "valkey-cli"], r" -a (.+)| (?i:auth) (.+(?: .+)?)"),
    (&["mosquitto_"], r" -P (.+)"),
    (&["login", "mongo", "cqlsh"], r" -p[ =]?([^-\x00].*)"),
    (&["lftp"], r" -u ?.*?,(.+)"),
    (&["xfreerdp"], r" /p:(.+)"),
    (&["chpasswd"], r" <<< ?.*?:(.+)"),
    (&["ldap"], r" -[xZ]*w ?(.+)"),
    (&["sqlcmd", "ipmitool", "zip", "unzip"], r" -P ?(.+)"),
    (&["7za", "7z\0", "7z ", "unrar"], r" -p(.+)"),
    (&["smbclient", "rpcclient"], r" (?:-U ?|--user[ =]).*?%(.+)"),
    (&["sqlplus"], r" \w+/([^@\x00]+)"),
    (&["openssl"], r" -[kK] (.+)| -hmac (.+)|^ passwd(?: -.+)* ([^-].*)$"),
    (&["htpasswd"], r" -\w*b\w*(?: .+)+ (.+)$"),
    (&["useradd", "usermod"], r" -m?p ?(.+)"),
    (&["ssh-keygen"], r" -[NP] ?([^\x00]+)"),
    (&["vault"], r"^ (?:login|operator unseal) ([^-][^=\x00]*)(?: |$)"),
    (&["rabbitmqctl"], r" (?:add_user|change_password) .+ (.+)"),
];

/// Programs whose operands are only names, even when one is called `mysql`.
const FILE_TOOLS: &str =
    "cp mv rm ls mkdir rmdir install tar grep find chown chmod git rsync pgrep pkill";

pub fn hints() -> impl Iterator<Item = &'static str> {
    RULES.iter().flat_map(|(names, _)| names.iter().copied()).chain(["sudo -s"])
}

/// The rules that have run on a command. Each reads to its end, so once is enough.
#[derive(Default)]
pub struct Seen([bool; RULES.len()]);

impl Seen {
    /// Applies the rules of the program that `word` names. It need not be the first word, since
    /// any program may be a wrapper like `sudo`.
    pub fn check(&mut self, line: &str, word: Range<usize>, spans: &mut Spans) {
        static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
        let name = shell::program(&line[word.clone()]);
        if name.contains(['.', ' ', '=']) {
            return;
        }
        // A name too short to be a hint by itself is listed with what follows it.
        let (from_name, rest) = (&line[word.end - name.len()..], &line[word.end..]);
        for (rule, (names, pattern)) in RULES.iter().enumerate() {
            let applies = !self.0[rule] && names.iter().any(|name| from_name.starts_with(name));
            if applies && !is_file_operand(&line[..word.start]) {
                self.0[rule] = true;
                let regex = COMPILED[rule].get_or_init(|| compile(pattern));
                for groups in regex.captures_iter(rest.as_bytes()) {
                    let secrets = groups.iter().skip(1).flatten();
                    spans.extend(
                        secrets.map(|group| word.end + group.start()..word.end + group.end()),
                    );
                }
            }
        }
    }
}

/// What `echo` or `printf` hands to a command that reads a password from its input.
pub fn piped_secret(writer: &str, reader: &str) -> Option<Range<usize>> {
    let takes = |option: &str| words(reader).any(|(_, word)| word == option);
    let is_chpasswd = words(reader).any(|(_, word)| shell::program(word) == "chpasswd");
    let reads_secret = is_chpasswd
        || ["--password-stdin", "--with-token", "--passphrase-fd"].into_iter().any(takes)
        || (shell::program(reader) == "passwd" || takes("passwd") && takes("--stdin"))
        || reader.starts_with("sudo\0-S");
    if !reads_secret || !matches!(shell::program(writer), "echo" | "printf") {
        return None;
    }
    let (at, text) = words(writer).skip(1).find(|(_, word)| !matches!(*word, "-n" | "-e"))?;
    let user_len = text.find(':').filter(|_| is_chpasswd).map_or(0, |colon| colon + 1);
    Some(at + user_len..writer.len())
}

fn compile(pattern: &str) -> Regex {
    let pattern = pattern.replace(' ', r"\x00").replace('.', r"[^\x00]");
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

fn is_file_operand(before: &str) -> bool {
    names::listed(FILE_TOOLS, shell::program(before)) && !before.contains("\0-exec")
}
