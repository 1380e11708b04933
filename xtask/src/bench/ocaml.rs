//! `tally gc` against OCaml's own consumer, and `tally heap` against `Obj.reachable_words`.

use super::{Comparison, seconds};
use crate::shell::{Run, root};
use crate::tools::conda;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::cell::RefCell;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// What `churn` is given, and a ring large enough to lose nothing. A small minor heap makes events.
const RINGS: [(&str, &str); 3] =
    [("1 2000", "d=1"), ("1 3000", "d=1,e=25,s=256"), ("4 200", "d=4,e=23,s=1k")];

pub fn gc(tally: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let compile = |name| compile(name, folder.path());
    let (churn, consumer) = (compile("churn")?, compile("consumer")?);
    for (arguments, parameters) in RINGS {
        let rings = tempfile::tempdir()?;
        let mut program = Command::new(&churn);
        program.args(arguments.split(' ')).env("OCAMLRUNPARAM", parameters).current_dir(&rings);
        program.env("OCAML_RUNTIME_EVENTS_START", "1").env("OCAML_RUNTIME_EVENTS_PRESERVE", "1");
        read_ring(tally, &consumer, rings.path(), number(&json(&mut program)?, "pid")?)?;
    }
    Ok(())
}

pub fn heap(tally: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let hoard = compile("hoard", folder.path())?;
    for (shape, blocks) in
        [("hashtbl", 100_000), ("list", 10_000_000), ("hashtbl", 10_000_000), ("map", 10_000_000)]
    {
        walk_heap(tally, &hoard, shape, blocks)?;
    }
    Ok(())
}

fn read_ring(tally: &Path, consumer: &Path, rings: &Path, pid: u64) -> Result<()> {
    let ours = |option| {
        let mut command = Command::new(tally);
        command.args(["gc", option]).arg(rings.join(format!("{pid}.events")));
        command
    };
    let theirs = |mode: &str| {
        let mut command = Command::new(consumer);
        command.arg(rings).args([&pid.to_string(), mode]);
        command
    };
    let summary = json(&mut ours("--json"))?;
    let (events, domains) = (number(&summary, "events")?, number(&summary, "domains")?);
    ensure!(theirs("count").read()? == events.to_string(), "the readers disagree: {summary}");
    let rate = |mut command| Ok([events as f64 / seconds(&mut command)? / 1e6]);
    Comparison::new(format!("Read {events} events of {domains} domains"), ["million/s"])
        .contender("tally gc", || rate(ours("--json")))
        .contender("Runtime_events, counting", || rate(theirs("count")))
        .contender("tally gc --events", || rate(ours("--events")))
        .contender("Runtime_events, printing names", || rate(theirs("names")))
        .run(5)?;
    Ok(())
}

fn walk_heap(tally: &Path, hoard: &Path, shape: &str, blocks: u64) -> Result<()> {
    let mut program = Command::new(hoard);
    program.args([shape, &blocks.to_string()]).stdin(Stdio::piped()).stdout(Stdio::piped());
    // It ends when its input does.
    let mut program = program.spawn()?;
    let mut input = program.stdin.take().context("no stdin")?;
    let mut lines = BufReader::new(program.stdout.take().context("no stdout")?).lines();
    let words = RefCell::new(String::new());
    let mut own_walk_ms = || {
        let line = lines.next().context("the program ended")??;
        let (reachable, seconds) = line.split_once(' ').context("no figures")?;
        words.replace(reachable.into());
        anyhow::Ok(seconds.parse::<f64>()? * 1e3)
    };
    own_walk_ms()?;
    let mut heap = Command::new(tally);
    heap.args(["heap", "--json", "--module=Hoard", "--max-pause=1m"]);
    heap.arg(format!("--pid={}", program.id()));
    Comparison::new(format!("Walk a {shape} of {blocks} blocks"), ["ms", "ms paused"])
        .contender("tally heap", || {
            let began = std::time::Instant::now();
            let sizes = json(&mut heap)?;
            let took_ms = began.elapsed().as_secs_f64() * 1e3;
            let counted = number(&sizes, "total_bytes")? / 8;
            ensure!(counted.to_string() == *words.borrow(), "the walks disagree: {sizes}");
            Ok([took_ms, number(&sizes, "pause_ns")? as f64 / 1e6])
        })
        .contender("Obj.reachable_words, inside", || {
            writeln!(input)?;
            Ok([own_walk_ms()?; 2])
        })
        .run(3)?;
    drop(input);
    program.wait()?;
    Ok(())
}

fn compile(name: &str, folder: &Path) -> Result<PathBuf> {
    let (ocaml, source) = (conda::environment(&[conda::OCAML])?, format!("{name}.ml"));
    fs::copy(root().join("tests/ocaml").join(&source), folder.join(&source))?;
    Command::new(ocaml.join("bin/ocamlopt"))
        .env("PATH", format!("{}/bin:{}", ocaml.display(), env::var("PATH")?))
        .env("OCAMLLIB", ocaml.join("lib/ocaml"))
        .args("-I +unix unix.cmxa -I +runtime_events runtime_events.cmxa".split(' '))
        .args([&source, "-o", name])
        .current_dir(folder)
        .run()?;
    Ok(folder.join(name))
}

fn json(command: &mut Command) -> Result<Value> {
    Ok(serde_json::from_str(&command.read()?)?)
}

fn number(object: &Value, field: &str) -> Result<u64> {
    object[field].as_u64().with_context(|| format!("no {field} in {object}"))
}
