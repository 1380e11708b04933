(* Reads a ring file with OCaml's own consumer.

   consumer DIRECTORY PID names    prints a line "KIND NAME" for each event
   consumer DIRECTORY PID count    prints how many there are, doing nothing else *)

open Runtime_events

let naming =
  let print kind name = Printf.printf "%s %s\n" kind name in
  let print_user _ _ event _ = print "user" (User.name event) in
  let print_span _ _ event edge =
    print (if edge = Type.Begin then "user_begin" else "user_end") (User.name event)
  in
  let opaque = Type.register ~encode:(fun _ () -> 0) ~decode:(fun _ _ -> ()) in
  let module Tag = struct
    type User.tag += Own
  end in
  ignore (User.register "churn.greeting" Tag.Own opaque);
  Callbacks.create
    ~runtime_begin:(fun _ _ phase -> print "begin" (runtime_phase_name phase))
    ~runtime_end:(fun _ _ phase -> print "end" (runtime_phase_name phase))
    ~runtime_counter:(fun _ _ counter _ -> print "counter" (runtime_counter_name counter))
    ~lifecycle:(fun _ _ step _ -> print "lifecycle" (lifecycle_name step))
    ~alloc:(fun _ _ _ -> print "alloc" "")
    ~lost_events:(fun _ words -> print "lost" (string_of_int words))
    ()
  |> Callbacks.add_user_event Type.unit print_user
  |> Callbacks.add_user_event Type.int print_user
  |> Callbacks.add_user_event opaque print_user
  |> Callbacks.add_user_event Type.span print_span

let count = ref 0

let counting =
  Callbacks.create
    ~runtime_begin:(fun _ _ _ -> incr count)
    ~runtime_end:(fun _ _ _ -> incr count)
    ~runtime_counter:(fun _ _ _ _ -> incr count)
    ~lifecycle:(fun _ _ _ _ -> incr count)
    ()

let () =
  let cursor = create_cursor (Some (Sys.argv.(1), int_of_string Sys.argv.(2))) in
  let only_counts = Sys.argv.(3) = "count" in
  ignore (read_poll cursor (if only_counts then counting else naming) None);
  if only_counts then Printf.printf "%d\n" !count
