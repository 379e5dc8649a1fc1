# The reference filesystem server, @modelcontextprotocol/server-filesystem, as of 2026.8.31.
servers: [secure-filesystem-server]

values:
  # Paths are read as POSIX ones. Under any other root there is no value, and so no tool gets this pack.
  root: {tool: list_allowed_directories, match: '\n(/.*)'}

shared:
  # The server takes ~ for the home folder, and a relative path as under its first folder. It refuses a drive letter.
  - &path >-
    cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/",
    p.matches("^~(/|$)") ? $(home) + p.substring(1) : p.startsWith("/") ? p : $(root) + "/" + p))
  - &file
    canonical: {path: *path}
    resource: file:${{ args.path }}

  # An answer that says how things stand with a path. Asking again would get the same.
  - &definite >-
    result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
  - &problem 'result.ok || result.text.startsWith("ENOENT:") ? "" : result.text'
  # Each of these comes before the file is touched, or from the one system call that would replace it.
  - &refused >-
    !result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|Destination already exists|Could not find exact match|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENOTEMPTY|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP|EXDEV|EINVAL): [^,]*, (open|read|rename|realpath|scandir|l?stat)\b)")

  - &read
    tool: read_text_file
    arguments: {path: "${{ args.path }}"}
    ok: *definite
  - &facts
    exists: result.ok
    text: 'result.ok ? result.text : ""'
  - &text
    <<: *read
    keep:
      <<: *facts
      problem: *problem
  - &usable
    - that: state.file.problem == ""
      else: ${{ state.file.problem }}
  # The state of a read is its own answer, so it costs no call. A part of a file, or an error, binds nothing.
  - &shown
    arguments: ${{ args }}
    ok: '!has(args.head) && !has(args.tail) && (result.ok || result.text.startsWith("ENOENT:"))'
    keep: *facts
    on_unavailable: {}

  - &info
    tool: get_file_info
    ok: *definite
  # What a rename leaves as it was. Some file systems touch a folder that moves.
  - &entry >-
    !result.ok ? "" : result.text.contains("\nisDirectory: true") ? "directory"
    : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", ")

tools:
  read_text_file:
    <<: *file
    state:
      file: {<<: *shown, tool: read_text_file}
  read_file:
    <<: *file
    state:
      file: {<<: *shown, tool: read_file}
  read_multiple_files:
    canonical:
      paths: >-
        args.paths.map(p, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/",
        p.matches("^~(/|$)") ? $(home) + p.substring(1) : p.startsWith("/") ? p : $(root) + "/" + p))
    resource: ${{ args.paths.map(p, "file:" + p) }}
  # These keep no state, which would take the place of the text that was last read.
  read_media_file: *file
  get_file_info: *file
  list_directory: *file
  list_directory_with_sizes: *file
  directory_tree: *file
  search_files: *file

  write_file:
    <<: *file
    effect: reversible
    summary: '${{ state.file.exists ? "Overwrite" : "Create" }} ${{ args.path }}'
    state: {file: *text}
    require: *usable
    review:
      diff: ${{ diff(state.file.text, args.content) }}
    execute:
      refused: *refused
    readback:
      <<: *read
      absent: >-
        state.file.exists ? result.ok && result.text == state.file.text && result.text != args.content
        : !result.ok && result.text.startsWith("ENOENT:")
      applied: result.ok && result.text == args.content

  edit_file:
    <<: *file
    effect: reversible
    summary: >-
      ${{ args.dryRun ? "Preview an edit of" : "Edit" }} ${{ args.path }}${{
      state.preview.problem != "" ? ", which will fail"
      : !args.dryRun && state.file.text.contains("\r\n") ? ", and turn each CRLF into LF" : "" }}
    state:
      file: *text
      # The server matches loosely and indents anew, so only its own dry run shows what it will do.
      preview:
        tool: edit_file
        arguments: {path: "${{ args.path }}", edits: "${{ args.?edits.orValue([]) }}", dryRun: true}
        ok: result.ok || result.text.matches("^(Could not find exact match|Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        keep:
          problem: 'result.ok ? "" : result.text'
          # The hunks, less the fence and the header around them.
          diff: >-
            result.ok && result.text.contains("\n@@ -")
            ? "@@ -" + result.text.split("\n@@ -", 2)[1].split("\n`", 2)[0] + "\n" : ""
        bind: false # it follows from the text and the edits
    require:
      - that: state.file.problem == ""
        else: ${{ state.file.problem }}
      - that: >-
          args.dryRun || size(state.preview.diff.split("\n")) <= 20000 &&
          size(state.preview.diff.split("\n@@ -")) * size(bytes(state.file.text + state.preview.diff)) <= 8000000
        else: this edit is too large to be read back; make fewer edits in one call, or use write_file
    review:
      diff: ${{ state.preview.diff }}
      error: '${{ optional.ofNonZeroValue(state.preview.problem) }}'
    execute:
      refused: *refused
    readback:
      <<: *read
      # A dry run leaves nothing but its answer. An edit that changes nothing still rewrites line endings.
      absent: >-
        args.dryRun ? !answer.hasValue()
        : !state.file.exists ? !result.ok && result.text.startsWith("ENOENT:")
        : result.ok && result.text == state.file.text &&
        (state.preview.problem != "" || state.preview.diff != "" || result.text.contains("\r\n"))
      # The file has the new side of every hunk, and has grown by just as much as the diff says.
      applied: >-
        args.dryRun || result.ok && state.preview.problem == "" &&
        cel.bind(before, state.file.text.replace("\r", ""),
        cel.bind(after, result.text.replace("\r", ""),
        cel.bind(patch, state.preview.diff.replace("\r", ""),
        patch == "" ? after == before : after != before &&
        patch.split("\n@@ -").all(hunk, after.contains(hunk.split("\n").filter(line, line.matches("^[ +]")).map(line, line.substring(1)).join("\n"))) &&
        size(after) - size(before) ==
        size(patch.split("\n").filter(line, line.startsWith("+")).join()) - (patch.matches(r"\n\+.*\n\\ No newline") ? 1 : 0) -
        size(patch.split("\n").filter(line, line.startsWith("-")).join()) + (patch.matches(r"\n-.*\n\\ No newline") ? 1 : 0))))

  create_directory:
    <<: *file
    summary: 'Create the directory ${{ args.path }}${{ state.place.entry == "directory" ? ", which exists" : "" }}'
    state:
      place:
        <<: *info
        arguments: {path: "${{ args.path }}"}
        keep: {entry: *entry, problem: *problem}
        bind: false # nothing is overwritten, whatever has come to be there
    require:
      - that: state.place.problem == ""
        else: ${{ state.place.problem }}
    execute:
      # A name that is too long, or a full disk, can stop it after some of the parents.
      refused: >-
        !result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|MCP error -32602: Input validation|(EEXIST|EACCES|EPERM|ENOTDIR|EROFS): [^,]*, mkdir |E[A-Z]+: [^,]*, (realpath|scandir) )")
    readback:
      <<: *info
      arguments: {path: "${{ args.path }}"}
      absent: 'result.ok ? result.text.contains("\nisDirectory: false") : result.text.matches("^(ENOENT|ENOTDIR):")'
      applied: 'result.ok && result.text.contains("\nisDirectory: true")'

  move_file:
    effect: reversible
    canonical:
      source: >-
        cel.bind(p, args.source, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/",
        p.matches("^~(/|$)") ? $(home) + p.substring(1) : p.startsWith("/") ? p : $(root) + "/" + p))
      destination: >-
        cel.bind(p, args.destination, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/",
        p.matches("^~(/|$)") ? $(home) + p.substring(1) : p.startsWith("/") ? p : $(root) + "/" + p))
    resource: ["file:${{ args.source }}", "file:${{ args.destination }}"]
    summary: Move ${{ args.source }} to ${{ args.destination }}
    state:
      source:
        <<: *info
        arguments: {path: "${{ args.source }}"}
        keep: {entry: *entry, problem: 'result.ok ? "" : result.text'}
      destination:
        <<: *info
        arguments: {path: "${{ args.destination }}"}
        keep: {entry: *entry, problem: *problem}
    require:
      - that: state.source.problem == ""
        else: ${{ state.source.problem }}
      - that: state.destination.problem == ""
        else: ${{ state.destination.problem }}
      - that: state.destination.entry == ""
        else: "Destination already exists: ${{ args.destination }}"
    execute:
      refused: *refused
    readback:
      reads:
        source:
          <<: *info
          arguments: {path: "${{ args.source }}"}
      <<: *info
      arguments: {path: "${{ args.destination }}"}
      absent: reads.source.ok && !result.ok && result.text.startsWith("ENOENT:")
      # Given a link, the server moves what it points to, and then finds no parent for the link.
      applied: >-
        !reads.source.ok && reads.source.text.matches("^(ENOENT:|Parent directory does not exist)") && result.ok &&
        state.source.entry == (result.text.contains("\nisDirectory: true") ? "directory"
        : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", "))
