use serde_json::{Map, Value, json};

use super::*;
use crate::source::stream::Label;

fn parsed<'a>(parser: &mut Parser, line: &'a str, arena: &'a Bump) -> Result<Row<'a>, Flaw> {
    let mut row = Row::new(Kind::Other);
    parser.parse(line, arena, &mut row).map(|()| row)
}

fn random_text(random: &mut fastrand::Rng) -> String {
    let alphabet = ['a', '/', ' ', '"', '\\', '\n', '\x1b', 'é', '😀', '{', ',', '7'];
    let variety = random.usize(1..=alphabet.len());
    (0..random.usize(..50)).map(|_| alphabet[random.usize(..variety)]).collect()
}

/// An exit with some of the fields, in an order that is mostly the same.
fn random_line(random: &mut fastrand::Rng) -> String {
    let time = Timestamp { unix_ns: random.i64(0..3_000_000_000) };
    let mut fields = vec![("type".to_owned(), json!("exit")), ("time".to_owned(), json!(time))];
    let mut delays = Map::new();
    for field in Label::ALL {
        fields.push((field.name().into(), random_text(random).into()));
    }
    for field in Number::ALL {
        let value = json!(random.u64(..) >> random.u32(..64));
        if Number::DELAYS.contains(field) {
            delays.insert(field.name().into(), value);
        } else {
            fields.push((field.name().into(), value));
        }
    }
    fields.push(("delays".into(), delays.into()));
    fields.push(("argv".into(), json!([random_text(random), random_text(random)])));
    fields.push((random_text(random), json!({"comm": [1.5, -2, null, {"pid": true}, []], "": {}})));
    fields.remove(random.usize(2..fields.len()));
    if random.u8(..8) == 0 {
        random.shuffle(&mut fields);
    }
    let blank = ["", "", "", " "][random.usize(..4)];
    let members = fields.iter().map(|(name, value)| format!("{}:{blank}{value}", json!(name)));
    format!("{{{}{blank}}}", members.collect::<Vec<_>>().join(&format!("{blank},{blank}")))
}

#[test]
fn rows_agree_with_a_general_parser() {
    let (mut random, mut parser, arena) =
        (fastrand::Rng::with_seed(1), Parser::default(), Bump::new());
    for _ in 0..1000 {
        let line = random_line(&mut random);
        let row = parsed(&mut parser, &line, &arena).expect(&line);
        let value: Value = serde_json::from_str(&line).unwrap();
        for &field in Label::ALL {
            assert_eq!(row.label(field), value[field.name()].as_str(), "{line}");
        }
        for &field in Number::ALL {
            let holder = if Number::DELAYS.contains(&field) { &value["delays"] } else { &value };
            assert_eq!(row.number(field), holder[field.name()].as_u64(), "{line}");
        }
        assert_eq!(json!(row.time), value["time"]);
        assert_eq!(json!(row.argv.map(Argv::words)), value["argv"]);
    }
}

#[test]
fn damaged_lines_pass_only_if_they_are_still_json() {
    let (mut random, mut parser, arena) =
        (fastrand::Rng::with_seed(2), Parser::default(), Bump::new());
    for _ in 0..3000 {
        let mut line = random_line(&mut random);
        let at = line.floor_char_boundary(random.usize(..line.len()));
        match random.u8(..3) {
            0 => line.truncate(at),
            1 => drop(line.remove(at)),
            _ => line
                .insert(at, random.choice("{}[]\",:\\é.e-\0".chars().collect::<Vec<_>>()).unwrap()),
        }
        let is_json = serde_json::from_str::<Value>(&line).is_ok();
        match parsed(&mut parser, &line, &arena) {
            // Leading zeros are forgiven.
            Ok(_) => assert!(is_json || line.contains(":0") || line.contains(": 0"), "{line}"),
            Err(Flaw::NoType | Flaw::Time | Flaw::NotANumber(_)) => {}
            Err(flaw) => assert!(!is_json, "{flaw}: {line}"),
        }
    }
}

#[test]
fn flaws_are_named() {
    let deep = format!(r#"{{"type":"exit","x":{}"#, "[".repeat(100_000));
    for (line, flaw) in [
        ("pid,comm", Flaw::NotAnObject),
        (r#"{"type":"exit","comm":"c"#, Flaw::CutShort),
        (r#"{"type":"exit","comm":"c{"type":"exit"}"#, Flaw::Syntax),
        (r#"{"type":"exit"}{"type":"exit"}"#, Flaw::NoNewline),
        (r#"{"type":"exit",}"#, Flaw::Syntax),
        (r#"{"level":"info"}"#, Flaw::NoType),
        (r#"{"type":"exit","time":"noon"}"#, Flaw::Time),
        (r#"{"type":"exit","cpu_ns":-1}"#, Flaw::NotANumber(Number::CpuNs)),
        (&deep, Flaw::TooDeep),
    ] {
        assert_eq!(parsed(&mut Parser::default(), line, &Bump::new()).err(), Some(flaw));
    }
}

#[test]
fn values_that_other_tools_rewrote_are_read() {
    let line = r#"{"type":"exit","cpu_ns":1e3,"wall_ns":"20","uid":null,"host":{"name":"a"},
        "time":"1970-01-01T01:00:01.5+01:00"}"#
        .replace('\n', "");
    let arena = Bump::new();
    let row = parsed(&mut Parser::default(), &line, &arena).unwrap();
    let numbers = [Number::CpuNs, Number::WallNs, Number::Uid].map(|field| row.number(field));
    assert_eq!(numbers, [Some(1000), Some(20), None]);
    assert_eq!(row.time, Some(Timestamp { unix_ns: 1_500_000_000 }));
}
