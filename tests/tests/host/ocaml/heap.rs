use nix::sys::signal::Signal;
use tally_tests::{tally, wait_until};

use super::*;

/// Modules that hold one value each.
const VALUES: [(&str, &str); 11] = [
    ("A_list", "List.init 1_000_000 Fun.id"),
    ("A_table", "Hashtbl.of_seq (Seq.init 50_000 (fun i -> (string_of_int i, float i)))"),
    (
        "A_map",
        "let module M = Map.Make (Int) in Obj.repr (M.of_seq (Seq.init 50_000 (fun i -> (i, [ i ]))))",
    ),
    ("A_closure", "List.init 100 (fun i -> let l = List.init i Fun.id in fun x y -> x :: y :: l)"),
    (
        "An_infix",
        "List.init 9 (fun i -> let r = ref i in let rec f x = g (x + !r) and g x = f (x - !r) in [ g; f ])",
    ),
    ("A_floats", "(Array.make 100_000 1.5, Array.make_matrix 30 30 0.5, ([||] : int array))"),
    ("A_shared", "let l = List.init 1000 string_of_int in Array.make 1000 (l, l)"),
    ("A_cycle", "let a = Array.make 3 (Obj.repr 0) in a.(1) <- Obj.repr (ref a, a); a"),
    ("A_static", r#"([ "a"; "b" ], Some 1.5, Not_found, List.length [ 1 ], succ)"#),
    (
        "A_lazy",
        "List.init 4 (fun i -> let l = lazy (ref i) in if i > 1 then ignore (Lazy.force l); l)",
    ),
    (
        "An_opaque",
        "(Int64.of_string \"7\", (Weak.create 9 : int ref Weak.t), Bigarray.(Array1.create char c_layout 999))",
    ),
];

fn heap(pid: u32, options: &str) -> Command {
    let mut command = tally();
    command.args(["heap", "--pid", &pid.to_string()]).args(options.split_whitespace());
    command
}

fn words(sizes: &Value) -> u64 {
    sizes.number("data_words") + sizes.number("header_words")
}

fn module<'a>(heap: &'a Value, name: &str) -> &'a Value {
    heap["modules"].as_array().unwrap().iter().find(|module| module["name"] == name).unwrap()
}

fn reachable_words(program: &mut Guard) -> u64 {
    program.read_line().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_module_holds_what_reachable_words_says() {
    let files = VALUES.map(|(name, value)| (format!("{name}.ml"), format!("let v = {value}")));
    let print =
        |(name, _)| format!("Printf.printf \"%d\\n\" (Obj.reachable_words (Obj.repr {name}.v));");
    let main = format!(
        r#"let () = Callback.register "kept" (Array.make 54321 0); {} flush stdout; ignore (read_line ())"#,
        VALUES.map(print).concat()
    );
    let sources = files.iter().map(|(name, text)| (name.as_str(), text.as_str()));
    let sources: Vec<_> = sources.chain([("main.ml", main.as_str())]).collect();
    let Some(values) = Program::build(&sources) else { return };

    for is_stripped in [false, true] {
        if is_stripped {
            stdout(Command::new("strip").arg(values.path()));
        }
        let mut program = Guard::piped(&mut values.command(""));
        let expected = VALUES.map(|(name, _)| (name, reachable_words(&mut program)));
        let walk =
            |options: &str| json(heap(program.pid(), options).args(["--json", "--max-pause=5m"]));
        for (name, expected) in expected {
            let alone = walk(&format!("--module {name}"));
            assert!(words(&alone) == expected && !alone.has("partial"), "{expected}: {alone}");
        }

        let all = walk("");
        let modules = all["modules"].as_array().unwrap();
        assert_eq!(words(&all), modules.iter().map(words).sum::<u64>());
        assert_eq!(all.number("total_bytes"), 8 * words(&all));
        assert!(all.text("note").contains("stacks") && all.number("pause_ns") > 0);
        assert!(words(module(&all, "(C roots)")) > 54321);
        let list = module(&all, "A_list");
        let cells = serde_json::json!({ "tag": 0, "name": "block", "count": 1_000_000, "words": 2_000_000 });
        assert_eq!((&list["tags"][0], list.number("depth")), (&cells, 999_999));

        let limited = walk("--module A_list --depth-limit 10");
        assert!(limited.has("depth_limit_reached") && limited["header_words"] == 10, "{limited}");
        assert!(!walk("--module A_cycle --depth-limit 10").has("depth_limit_reached"));
        assert!(
            failure(&mut heap(program.pid(), "--module Nowhere")).contains("no module Nowhere")
        );
    }
}

#[test]
fn a_program_that_is_mostly_collecting_is_sized_exactly_or_not_trusted() {
    let Some(hoard) = Program::build(&[HOARD]) else { return };
    let mut program = Guard::piped(&mut hoard.command("hashtbl 2000 busy"));
    let expected = reachable_words(&mut program);
    let walk = || json(&mut heap(program.pid(), "--module Hoard --json --max-pause 5m"));
    let walks = std::iter::repeat_with(walk).take(100);
    let sizes: Vec<_> =
        walks.filter(|walk| !walk.has("partial")).map(|walk| words(&walk)).take(10).collect();
    assert_eq!(sizes, [expected; 10]);
}

#[test]
fn a_program_that_is_stopped_inside_a_collection_is_partial_and_stays_stopped() {
    let Some(hoard) = Program::build(&[HOARD]) else { return };
    let mut program = Guard::piped(&mut hoard.command("list 2000 busy"));
    program.read_line();
    wait_until("it is stopped inside a collection", || {
        program.resume();
        program.pause();
        let walk = json(&mut heap(program.pid(), "--json --max-pause 5m"));
        wait_until("it is stopped again", || program.status_field("State").starts_with('T'));
        walk["partial_reason"] == "every pause fell inside a collection"
    });
}

#[test]
fn a_diff_shows_what_grew() {
    let Some(hoard) = Program::build(&[HOARD]) else { return };
    let mut program = Guard::piped(&mut hoard.command("map 1000"));
    let (before, earlier) = (reachable_words(&mut program), hoard.directory().join("earlier"));
    fs::write(&earlier, stdout(&mut heap(program.pid(), "--json"))).unwrap();
    program.write_line("");
    let grown = reachable_words(&mut program) - before;

    let growth = &json(heap(program.pid(), "--json --diff").arg(&earlier))["growth"];
    assert_eq!((words(growth), words(module(growth, "Hoard"))), (grown, grown), "{growth}");
    let table = stdout(heap(program.pid(), "--diff").arg(&earlier));
    assert!(table.contains("float_array") && table.contains("+1000"), "{table}");
    let unlike = failure(heap(program.pid(), "--module Hoard --diff").arg(&earlier));
    assert!(unlike.contains("without --module"), "{unlike}");
}

#[test]
fn the_program_goes_on_after_the_deadline_and_after_tally_is_killed() {
    let Some(hoard) = Program::build(&[HOARD]) else { return };
    let mut program = Guard::piped(&mut hoard.command("list 4000000"));
    let before = reachable_words(&mut program);
    // On a busy machine the program may not even stop in so short a time, which is an error.
    wait_until("a walk is cut short", || {
        let output = heap(program.pid(), "--json --max-pause 5ms").output().unwrap();
        let Ok(cut) = serde_json::from_slice::<Value>(&output.stdout) else { return false };
        assert!(
            cut.text("partial_reason").contains("--max-pause") && words(&cut) < before,
            "{cut}"
        );
        cut.has("partial")
    });

    let is_paused = || program.status_field("State").starts_with('t');
    wait_until("tally is killed during a pause", || {
        let mut walker = Guard::piped(&mut heap(program.pid(), "--max-pause 5m"));
        while walker.is_running() {
            if is_paused() {
                walker.signal(Signal::SIGKILL);
                return !walker.wait().status.success();
            }
        }
        false
    });
    program.write_line("");
    assert!(reachable_words(&mut program) > before);
}

#[test]
fn another_kind_of_program_is_refused() {
    let message = failure(&mut heap(std::process::id(), ""));
    assert!(message.contains("not a native OCaml program"), "{message}");
}
