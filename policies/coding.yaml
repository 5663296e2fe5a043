# A coding agent: Claude Code, Codex, opencode or Gemini CLI. The tools that edit files get every
# value back, so a file keeps its addresses and keys. No command or fetch gets a credential.
# A refused call is explained to the model, which then has one more try.

classes:
  # `trust` leaves alone the test passwords and example addresses that the model itself writes.
  # Agents paste files into user messages, so a key there is no reason to refuse the request.
  credential: {in_replies: trust, in_prompt: tokenize}
  email: &personal {in_replies: trust, reveal: true}
  phone: *personal
  ip_address: *personal
  card: *personal
  iban: *personal
  ssn: *personal
  cn_id: *personal
  person: *personal
  address: *personal
  birth_date: *personal
  identity_number: *personal
  bank_account: *personal

tools:
  # Reading and searching local files.
  '[Rr]ead': &find
    unbound: ask_again
    bindings: {'**': &addresses [email, phone, ip_address, person, address]}
  '[Gg]lob': *find
  LS: *find
  list: *find
  list_directory: *find
  read_file: *find
  read_many_files: *find
  view_image: *find
  '[Gg]rep': &search
    unbound: ask_again
    bindings:
      '**': *addresses
      pattern: &everything
        [credential, email, phone, ip_address, card, iban, ssn, cn_id,
         person, address, birth_date, identity_number, bank_account]
  grep_search: *search
  search_file_content: *search

  # Editing. A credential goes into a file's content, and not into its name.
  '[Ee]dit': &edit
    unbound: ask_again
    bindings:
      '**': *everything
      file_path: *addresses
      filePath: *addresses
      notebook_path: *addresses
      path: *addresses
  '[Ww]rite': *edit
  '[Mm]ulti[Ee]dit': *edit
  NotebookEdit: *edit
  str_replace_based_edit_tool: *edit
  str_replace_editor: *edit
  write_file: *edit
  replace: *edit
  apply_patch: &patch
    unbound: ask_again
    bindings: {'**': {classes: *everything, within: patch}}
  functions.apply_patch: *patch

  # Codex's one tool for both edits and commands: only a script that just applies a patch.
  functions.exec: &script
    unbound: ask_again
    bindings: {'**': {classes: *everything, within: patch_script}}
  exec: *script

  # Commands.
  '[Bb]ash': &shell
    unbound: ask_again
    bindings: {'**': {classes: [email, ip_address, person], within: shell}}
  shell: *shell
  local_shell: *shell
  shell_command: *shell
  run_shell_command: *shell
  exec_command: *shell
  write_stdin: *shell
  functions.exec_command: *shell
  functions.write_stdin: *shell

  # Notes, questions and sub-agents: a model reads these, so tokens stay tokens.
  '[Tt]ask': &talk {unbound: keep}
  'Task[A-Z]*': *talk
  Agent: *talk
  SendMessage: *talk
  '[Tt]odo[Ww]rite': *talk
  ExitPlanMode: *talk
  AskUserQuestion: *talk
  question: *talk
  write_todos: *talk
  '*update_plan': *talk
  '*request_user_input*': *talk
  '*send_message_to_user*': *talk
  collaboration.*: *talk

  # Any other tool, fetches and web searches among them, gets nothing.
  '*': {unbound: ask_again}
