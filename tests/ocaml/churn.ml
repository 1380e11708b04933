(* Allocates, then prints the runtime's own figures as JSON.

   churn DOMAINS ROUNDS [user] [fork] [wait]

   With [wait], it repeats its work for each line of its input. *)

let has option = Array.mem option Sys.argv
let domains = int_of_string Sys.argv.(1)
let rounds = int_of_string Sys.argv.(2)

module Events = Runtime_events

type Events.User.tag += Own

let text =
  Events.Type.register
    ~encode:(fun buffer text ->
      Bytes.blit_string text 0 buffer 0 (String.length text);
      String.length text)
    ~decode:(fun buffer length -> Bytes.sub_string buffer 0 length)

let tick = Events.User.register "churn.tick" Own Events.Type.unit
let number = Events.User.register "churn.number" Own Events.Type.int
let round_span = Events.User.register "churn.round" Own Events.Type.span
let greeting = Events.User.register "churn.greeting" Own text

let work () =
  let logs = has "user" and kept = Array.make 16 [] in
  for round = 1 to rounds do
    if logs then Events.User.write round_span Begin;
    kept.(round mod 16) <- List.init 10_000 Fun.id;
    if logs then begin
      Events.User.write tick ();
      Events.User.write number (-round);
      Events.User.write greeting "hello";
      Events.User.write round_span End
    end
  done

let work_and_report () =
  let others = List.init (domains - 1) (fun _ -> Domain.spawn work) in
  work ();
  List.iter Domain.join others;
  (* The ring tells of allocation only at a collection. *)
  Gc.minor ();
  let stat = Gc.quick_stat () in
  Printf.printf
    {|{"pid":%d,"minor_collections":%d,"major_collections":%d,"minor_words":%.0f,"promoted_words":%.0f}|}
    (Unix.getpid ()) stat.minor_collections stat.major_collections stat.minor_words
    stat.promoted_words;
  print_newline ()

let () =
  if has "fork" && Unix.fork () > 0 then ignore (Unix.wait ());
  work_and_report ();
  while has "wait" && In_channel.input_line stdin <> None do
    work_and_report ()
  done
