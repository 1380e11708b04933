use super::*;

/// Arguments are separated by `·`. What stands between `«` and `»` must be masked, and no more.
/// Every secret is spelt with `Q`, which appears nowhere else.
const SECRETS: &[&str] = &[
    "app·--password=«Q»·file",
    "app·--token·«Q»·file",
    "app·--db-password·«-Q Q»·-v",
    "app·--api-key·«Q»·--clientSecret=«Q»·--github-token·«Q»",
    "app·--passphrase=«Q'Q\"Q;Q&Q Q»",
    "app·/Password:«Q»·/p:SigningPassword=«Q»",
    "java·-Dspring.datasource.password=«Q»·-jar·app.jar",
    "keytool·-storepass·«Q»·-list",
    "env·PGPASSWORD=«Q Q»·DB_PWD=«Q»·DB_PASS=«Q»·psql",
    "env·AWS_SECRET_ACCESS_KEY=«Q»·SECRET_KEY_BASE=«Q»·STRIPE_KEY=«Q»·app",
    "docker·run·-e·API_TOKEN=«Q»·--env=ROOT_PASSWORD=«Q Q»·image",
    "kubectl·create·secret·generic·db·--from-literal=password=«Q»",
    "helm·install·--set·user=u,auth.password=«Q»,port=1",
    "mount·-o·username=u,password=«Q»,vers=3·//h/share",
    "app·Server=h;Uid=u;Pwd=«Q Q»;Database=d",
    "app·DefaultEndpointsProtocol=https;AccountKey=«Q==»;Suffix=s",
    "psql·host=h password=«Q» dbname=d",
    "psql·host=h password='«Q Q»' dbname=d",
    "psql·postgres://u:«Q»@h/db",
    "app·--url=redis://:«Q/Q@Q#Q»@h:6379/0",
    "app·amqp://me@example.org:«Q»@h",
    "app·DSN=u:«Q»@tcp(h:3306)/db",
    "git·clone·https://«QQQQQQQQQQQQQQQQQQQQQQQQ»@h/r.git",
    "git·clone·https://x-access-token:«Q»@h/r.git",
    "git·-c·http.extraheader=AUTHORIZATION: basic «Q»·fetch",
    "wget·https://h/p?a=1&access_token=«Q»&key=«Q»&X-Amz-Signature=«Q»&b=2",
    "curl·-H·Authorization: Bearer «Q»·https://h",
    "curl·-HAuthorization: Bearer «Q»·https://h",
    "curl·--header=X-Api-Key:«Q»·-H·Cookie: «a=Q; b=Q»·-H·PRIVATE-TOKEN: «Q»",
    "curl·-u·u:«Q»·-sSu·u:«Q:Q»·-uu:«Q»·--user=u:«Q»·https://h",
    "curl·-d·user=u&password=«Q»&next=1·-b·«id=Q»",
    r#"curl·-d·{"user":"u","password": "«Q\"Q Q»","token":"«Q»"}"#,
    "curl·https://hooks.slack.com/services/«Q/Q/Q»",
    "mysql·-uroot·-p«Q»·db",
    "sudo·/usr/bin/mysqldump·-p«Q»·db",
    "mysql·-e·CREATE USER u IDENTIFIED BY '«Q Q»'",
    "psql·-c·ALTER ROLE u PASSWORD '«Q»'",
    "sshpass·-p·«Q»·ssh·-p·22·h",
    "redis-cli·-h·h·-a·«Q»·ping",
    "redis-server·--requirepass·«Q»",
    "docker·login·-u·u·-p·«Q»·registry",
    "ldapsearch·-x·-w·«Q»",
    "openssl·rsa·-passin·«pass:Q»",
    "7z·a·-p«Q»·a.7z",
    "smbclient·-U·u%«Q»·//h/share",
    "sqlplus·u/«Q»@db",
    "aws·configure·set·aws_secret_access_key·«Q»",
    "npm·config·set·//h/:_authToken·«Q»",
    "http·--auth·«u:Q»·h",
    "http·-a·u:«Q»·h",
    "app·«ghp_QQQQQQQQQQQQQQQQQQQQ»·«eyJQQQQQQQQQQQQQQQQQQ.QQ.QQ»",
    "python3·-c·connect(user='u', password='«Q Q»')",
    "python3·-c·token = \"«Q»\"; run()",
    "sh·-c·PGPASSWORD=«Q» psql -h h; export TOKEN=\"«Q Q»\" && make",
    "sh·-c·mysql -p'«Q Q»' db && mkdir -pv dir",
    "sh·-c·app --token \\\n  «Q» | tee log",
    "sh·-c·app --password=«Q\\ Q» x",
    "sh·-c·echo «Q» | docker login --password-stdin",
    "sh·-c·echo 'u:«Q»' | chpasswd",
    "sh·-c·echo «Q» | sudo -S ls",
    "sh·-c·# don't\nmysql -p«Q» db\nls",
    "sh·-c·app --token=«Q»",
    "sh·-c·mysql -u $(id -un) -h `cat h` 2>&1 -p«Q»&&ls",
    "sh·-c·x=$(curl http://h?a=b&c=d -u u:«Q») y",
    "python3·-c·run(['mysql', '-p«Q»', 'db'])",
    r#"docker·run·--entrypoint·["app","--token","«Q»"]"#,
    "env·DB_PW=«Q»·ADMINPASS=«Q»·API_KEY_PROD=«Q»·PRINT_SERVER_PASSWORD=«Q»·JWT=«Q»",
    "psql·postgres://u:«123/Q»@h·https://u:«/Q»@h·ftp://u:«'Q»@h",
    "mysql·-BNp«Q»",
    "nmcli·dev·wifi·connect·home·password·«Q»",
    "curl·-Ou·«Q»:·https://h",
    "ssh·h·TOKEN=«Q» deploy now",
];

const INNOCENT: &[&str] = &[
    "cc·token.c·-o·token·-lsecret·password.o·-Itoken·x.c",
    "mkdir·-p·dir",
    "mkdir·mysql·-pv·dir",
    "find·/var/lib/mysql·-print",
    "mysql·-p·db",
    "ssh·-p·22·u@h",
    "sshpass·-e·ssh·-p·22·h",
    "sort·-u·--key=2·--key·3·a:b",
    "grep·-r·password·/etc/passwd",
    "passwd·-l·u",
    "psql·--no-password·db",
    "psql·--password·-h·h",
    "app·--password-file·/run/pw·--token-ttl=1h·--max-tokens·5·--tokenizer·bpe·--bypass=1",
    "docker·login·--password-stdin·registry",
    "docker·run·--name·mysql·-p3306:3306·-u·1:1·-v·/etc/passwd:/etc/passwd·img:1@sha256:ab",
    "env·PWD=/tmp·SSH_AUTH_SOCK=/run/a·GIT_AUTHOR_NAME=n·PUBLIC_KEY=k·app",
    "curl·https://h:8443/@scope/pkg·https://h/a:b@c·ssh://git@h:22/r·http://[::1]:80/a@b",
    "curl·-H·Accept: text/html·--key·client.pem·-u·name",
    "ssh·-o·PasswordAuthentication=no·-o·StrictHostKeyChecking=no·h",
    "docker·build·--secret·id=a,src=b·.",
    "skopeo·inspect·docker://h:5000/img@sha256:ab",
    "Xorg·-auth·/run/x·:0",
    "/bin/login·-p·--·root",
    "env·GIT_ASKPASS=/bin/a·GOOGLE_APPLICATION_CREDENTIALS=/a.json·app",
    "psql·postgres://h:5432/db?user=a@b",
    "ffmpeg·-pass·2·-i·in.mp4",
    "vim·token.c:12·src/token.rs:3:4",
    "cargo·test·token::parses·task-runner-with-a-long-name-of-many-words",
    "rustc·--extern·proc_token=/t/libproc_token.rlib·--cfg·feature=\"auth\"",
    "git·commit·-m·Fix the token parser and the password prompt",
    "sh·-c·cc token.c && mkdir -p dir",
];

fn decode(policy: &ArgvPolicy, raw: &[u8], truncated: bool) -> Vec<Text> {
    policy.decode(raw, truncated).unwrap().args.to_vec()
}

fn raw(case: &str) -> String {
    case.replace(['«', '»'], "").replace('·', "\0") + "\0"
}

fn masked(case: &str) -> String {
    decode(&ArgvPolicy::default(), raw(case).as_bytes(), false).join("·")
}

/// The same command as the script of `sh -c`.
fn in_shell(case: &str) -> String {
    let is_plain =
        |word: &str| word.chars().all(|c| c.is_alphanumeric() || "«»-=:/@._".contains(c));
    let quote = |word: &str| match is_plain(word) {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    format!("sh·-c·{}", case.split('·').map(quote).collect::<Vec<_>>().join(" "))
}

#[test]
fn masks_secrets_and_nothing_else() {
    let secret = regex::Regex::new("«[^»]*»").unwrap();
    let cases = SECRETS.iter().chain(INNOCENT);
    let wrong = cases.map(|case| (case, masked(case)));
    let wrong: Vec<_> =
        wrong.filter(|(case, got)| *got != secret.replace_all(case, MASK)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn innocent_scripts_are_untouched() {
    let scripts = INNOCENT.iter().map(|case| in_shell(case));
    let wrong: Vec<_> = scripts.filter(|case| masked(case) != *case).map(|c| masked(&c)).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn no_secret_survives_nesting_or_a_cut_anywhere() {
    let mut leaks = Vec::new();
    for case in SECRETS {
        for case in [case.to_string(), in_shell(case), in_shell(&in_shell(case))] {
            let raw = raw(&case);
            let cuts = (1..=raw.len()).rev().map(|len| (&raw.as_bytes()[..len], len < raw.len()));
            let mut lines =
                cuts.map(|(raw, cut)| decode(&ArgvPolicy::default(), raw, cut).join("·"));
            // In these, what marks the secret comes after it.
            let unknowable =
                |line: &str| ["echo", "DSN", "-Ou"].iter().any(|mark| line.contains(mark));
            let whole = lines.next().filter(|line| line.contains('Q'));
            let leak = |line: &String| line.contains('Q') && !unknowable(line);
            leaks.extend(whole.or_else(|| lines.find(leak)));
        }
    }
    assert!(leaks.is_empty(), "{leaks:#?}");
}

#[test]
fn keeps_empty_arguments_and_the_neighbours_of_bad_bytes() {
    let policy = ArgvPolicy::default();
    assert_eq!(decode(&policy, b"true\0a\0\0b\0\0", false), ["true", "a", "", "b", ""]);
    assert_eq!(decode(&policy, b"a\x80b\n\x1b\0", false), ["a\u{fffd}b\n\x1b"]);
    assert_eq!(decode(&policy, b"\0", false), [""]);
}

#[test]
fn a_cut_gives_an_exact_prefix() {
    let raw = "echo\0é€😀\0https://example.org/€\0".as_bytes();
    for len in 0..raw.len() {
        let line = decode(&ArgvPolicy::default(), &raw[..len], true).join("\0");
        // A lone word after `://` may be the start of a token.
        assert!(raw.starts_with(line.trim_end_matches(MASK).as_bytes()), "{line:?}");
    }
}

#[test]
fn own_patterns_mask_groups_pairs_and_cut_matches() {
    let also_mask =
        ["id-[0-9]{4}", r"--pin (\d+)", "^é(.)"].map(|text| text.parse().unwrap()).into();
    let policy = ArgvPolicy::Record { mask_known_secrets: false, also_mask };
    let args = decode(&policy, "a id-1234 b\0--pin\x0042\0éèe\0--token=t\0".as_bytes(), false);
    assert_eq!(args, ["a *** b", "--pin", "***", "é***e", "--token=t"]);
    assert_eq!(decode(&policy, b"id-12\0x id-12", true), ["id-12", "x ***"]);
    assert_eq!(ArgvPolicy::Omit.decode(b"a\0", false), None);
}

#[test]
fn any_mix_of_fragments_keeps_its_argument_count() {
    let mut random = fastrand::Rng::with_seed(17);
    let all = raw(&SECRETS.join("·é€·"));
    for _ in 0..3000 {
        let mut raw = Vec::new();
        for _ in 0..random.usize(1..12) {
            let start = random.usize(..all.len() - 30);
            raw.extend(&all.as_bytes()[start..start + random.usize(1..30)]);
        }
        raw.push(b'x');
        let count = raw.split(|&byte| byte == 0).count();
        assert_eq!(decode(&ArgvPolicy::default(), &raw, random.bool()).len(), count);
    }
}

#[test]
fn the_prefilter_is_small_enough_to_be_vectorised() {
    let hints = secrets::hints();
    assert!(hints.len() <= 64 && hints.iter().all(|hint| hint.len() >= 3), "{hints:?}");
}
