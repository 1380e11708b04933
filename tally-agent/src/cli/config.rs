//! `watch --config FILE`: TOML whose keys are the flags' names, read as if they had been typed.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};
use toml::de::{DeTable, DeValue};

const MAX_BYTES: u64 = 1 << 20;

/// The process's arguments, followed by a flag for each key of the file that they do not override.
pub fn arguments(tally: fn() -> Command) -> Result<Vec<OsString>> {
    let mut arguments: Vec<_> = std::env::args_os().collect();
    if arguments.iter().any(|argument| argument.as_encoded_bytes().starts_with(b"--config"))
        && let Some(("watch", typed)) = tally().get_matches().subcommand()
        && let Some(path) = typed.get_one::<PathBuf>("config")
    {
        let text = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        match flags(&text, &watch(tally()), typed) {
            Ok(flags) => arguments.extend(flags.into_iter().map(OsString::from)),
            Err(error) => {
                let message = format!("{}, {error:#}\n", path.display());
                clap::Error::raw(ErrorKind::InvalidValue, message).exit();
            }
        }
    }
    Ok(arguments)
}

/// A file that sets nothing, and describes every key.
pub fn template(tally: Command) -> String {
    let mut text = String::from("# Settings for `tally watch --config`. Flags override them.\n");
    for (name, argument) in settable(&watch(tally)) {
        let help = argument.get_help().map(ToString::to_string).unwrap_or_default();
        let placeholder = argument.get_value_names().and_then(<[_]>::first);
        let value = match (argument.get_default_values(), placeholder, argument.get_action()) {
            (_, _, ArgAction::SetTrue) => "false".into(),
            ([default, ..], ..) => format!("{:?}", default.as_os_str()),
            (_, Some(placeholder), ArgAction::Append) => format!("[\"{placeholder}\"]"),
            (_, placeholder, _) => format!("\"{}\"", placeholder.map_or("", |name| name)),
        };
        text += &format!("\n# {help}\n#{name} = {value}\n");
    }
    text
}

fn watch(mut tally: Command) -> Command {
    tally.build();
    tally.find_subcommand("watch").expect("`watch` is a command").clone()
}

fn settable(watch: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let named = watch.get_arguments().filter_map(|argument| Some((argument.get_long()?, argument)));
    named.filter(|(name, _)| !["config", "help"].contains(name))
}

fn read(path: &Path) -> Result<String> {
    let mut text = String::new();
    File::open(path)?.take(MAX_BYTES + 1).read_to_string(&mut text)?;
    ensure!(text.len() as u64 <= MAX_BYTES, "it is larger than 1 MiB");
    Ok(text)
}

fn flags(text: &str, watch: &Command, typed: &ArgMatches) -> Result<Vec<String>> {
    let line = |offset: usize| {
        format!("line {}", 1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count())
    };
    let table = DeTable::parse(text).map_err(|error| {
        anyhow!("{}: {}", line(error.span().map_or(0, |span| span.start)), error.message())
    })?;
    let mut entries: Vec<_> = table.get_ref().iter().collect();
    entries.sort_by_key(|(key, _)| key.span().start);

    let (mut all, mut in_force) = (Vec::new(), Vec::new());
    for (key, value) in entries {
        let name = key.get_ref().replace('_', "-");
        let place = || format!("{}: {}", line(key.span().start), key.get_ref().escape_debug());
        let Some((_, argument)) = settable(watch).find(|(known, _)| *known == name) else {
            bail!("{}: unknown key{}", place(), suggestion(watch, &name));
        };
        let flags = spell(&name, argument, value.get_ref()).with_context(place)?;
        all.extend(flags.iter().cloned());
        check(watch, &all).with_context(place)?;
        let is_typed = |argument: &Arg| {
            typed.value_source(argument.get_id().as_str()) == Some(ValueSource::CommandLine)
        };
        let is_rival = |other: &&Arg| {
            watch.get_arg_conflicts_with(argument).contains(other)
                || watch.get_arg_conflicts_with(other).contains(&argument)
        };
        let mut rivals = settable(watch).map(|(_, other)| other).filter(is_rival);
        if !is_typed(argument) && !rivals.any(is_typed) {
            in_force.extend(flags);
        }
    }
    Ok(in_force)
}

/// The flags that say what a key and its value do.
fn spell(name: &str, argument: &Arg, value: &DeValue) -> Result<Vec<String>> {
    let text = match (argument.get_action(), value) {
        (ArgAction::SetTrue, DeValue::Boolean(on)) => {
            return Ok(on.then(|| format!("--{name}")).into_iter().collect());
        }
        (ArgAction::SetTrue, _) => bail!("expected true or false"),
        (ArgAction::Append, DeValue::Array(values)) => {
            let each = values.iter().map(|value| spell(name, argument, value.get_ref()));
            return Ok(each.collect::<Result<Vec<_>>>()?.concat());
        }
        (_, DeValue::String(text)) => text.to_string(),
        (_, DeValue::Integer(number)) => number.to_string(),
        (_, other) => bail!("expected a string or an integer, and found: {}", other.type_str()),
    };
    Ok(vec![format!("--{name}={text}")])
}

fn parse(watch: &Command, flags: &[String]) -> Result<ArgMatches, clap::Error> {
    watch.clone().no_binary_name(true).try_get_matches_from(flags)
}

/// Lets clap judge the flags so far, and keeps its verdict but not its advice on usage.
fn check(watch: &Command, flags: &[String]) -> Result<()> {
    match parse(watch, flags) {
        Err(error) if error.kind() != ErrorKind::MissingRequiredArgument => {
            let message = error.to_string();
            let verdict = message.split("\n\n").next().unwrap_or_default();
            bail!("{}", verdict.trim_start_matches("error: "))
        }
        _ => Ok(()),
    }
}

fn suggestion(watch: &Command, name: &str) -> String {
    let error = parse(watch, &[format!("--{name}")]).err();
    let similar = error.and_then(|error| Some(error.get(ContextKind::SuggestedArg)?.to_string()));
    similar
        .map(|flag| format!("; did you mean {}?", flag.trim_start_matches('-')))
        .unwrap_or_default()
}
