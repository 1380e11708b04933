(* Holds about BLOCKS blocks in one value, and prints Obj.reachable_words and the seconds it took.

   hoard (list | hashtbl | map) BLOCKS [busy]

   It adds an array of 1,000 floats for each line of its input. With [busy], two other domains
   allocate and compact meanwhile. *)

let held : Obj.t list ref = ref []

let () =
  let blocks = int_of_string Sys.argv.(2) in
  let hold value = held := Obj.repr value :: !held in
  let report () =
    let began = Unix.gettimeofday () in
    let words = Obj.reachable_words (Obj.repr held) in
    Printf.printf "%d %f\n%!" words (Unix.gettimeofday () -. began)
  in
  (match Sys.argv.(1) with
  | "list" -> hold (List.init blocks Fun.id)
  | "hashtbl" ->
      let table = Hashtbl.create 16 in
      for key = 1 to blocks / 2 do
        Hashtbl.add table key (string_of_int key)
      done;
      hold table
  | _ ->
      let module Ints = Map.Make (Int) in
      let scattered = Seq.init blocks (fun key -> (key * 2654435761 land 0xffffffff, key)) in
      hold (Ints.of_seq scattered));
  let churn () =
    for round = 1 to max_int do
      ignore (Sys.opaque_identity (List.init 50_000 Fun.id));
      (* A young cell in place of the old one: the size never changes. *)
      held := List.map Fun.id !held;
      if round mod 50 = 0 then Gc.compact ()
    done
  in
  if Array.mem "busy" Sys.argv then List.iter (fun work -> ignore (Domain.spawn work)) [ churn; churn ];
  report ();
  while In_channel.input_line stdin <> None do
    hold (Array.make 1000 1.0);
    report ()
  done;
  Unix._exit 0
