# The reference filesystem server, @modelcontextprotocol/server-filesystem.
servers: [secure-filesystem-server]

values:
  root: {tool: list_allowed_directories, match: '\n(.+)'}

shared:
  # The server takes ~ for the home folder, and a relative path as under its first folder.
  - &path >-
    path.within("/", args.path == "~" || args.path.startsWith("~/") ? $(home) + args.path.substring(1)
    : args.path.startsWith("/") ? args.path : $(root) + "/" + args.path)
  - &file
    canonical: {path: *path}
    resource: file:${{ args.path }}
  - &read
    tool: read_text_file
    arguments: {path: "${{ args.path }}"}
  - &found result.ok || result.text.startsWith("ENOENT") || result.text.startsWith("Parent directory does not exist")
  - &text
    file:
      <<: *read
      ok: *found
      keep:
        exists: result.ok
        text: 'result.ok ? result.text : ""'
  - &shown
    <<: *file
    state: *text
  # Each of these comes before the file is touched, or from the one system call that would replace it.
  - &refused >-
    !result.ok && result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|Destination already exists|Could not find exact match|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENAMETOOLONG|ELOOP|EXDEV|EINVAL): [^,]*, (open|rename|realpath|scandir|lstat) )")

tools:
  read_text_file: *shown
  read_file: *shown
  read_media_file: *file
  get_file_info: *file
  list_directory: *file
  list_directory_with_sizes: *file
  directory_tree: *file
  search_files: *file

  write_file:
    <<: *shown
    effect: reversible
    summary: '${{ state.file.exists ? "Overwrite" : "Create" }} ${{ args.path }}'
    review:
      diff: ${{ diff(state.file.text, args.content) }}
    execute:
      refused: *refused
    readback:
      <<: *read
      ok: *found
      absent: result.ok == state.file.exists && (!result.ok || result.text == state.file.text && result.text != args.content) && (result.ok || result.text.startsWith("ENOENT") || result.text.startsWith("Parent directory does not exist"))
      applied: result.ok && result.text == args.content
