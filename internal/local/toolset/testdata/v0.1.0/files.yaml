# The tools of the MCP server files, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name files" has shown it and you accept.
version: 1

connectors:
  files:
    mcp:
      command: [mcp-server-filesystem, /home/me/notes]
      timeout: 60s

# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy:
  - name: files-approve
    then: approve
    approvers:
      self: true
    actions:
      - files.create_directory
      - files.edit_file
      - files.move_file
      - files.write_file
  - name: files-allow
    then: allow
    actions:
      - files.directory_tree
      - files.get_file_info
      - files.list_allowed_directories
      - files.list_directory
      - files.list_directory_with_sizes
      - files.read_file
      - files.read_media_file
      - files.read_multiple_files
      - files.read_text_file
      - files.search_files

actions:
  files.create_directory:
    description: Create a new directory or ensure a directory exists. Can create multiple nested directories in one operation. If the directory already exists, this operation will succeed silently. Perfect for setting up directory structures for projects or ensuring required paths exist. Only works within allowed directories.
    effect: irreversible
    mcp:
      name: create_directory
      title: Create Directory
      annotations:
        destructiveHint: false
        idempotentHint: true
        openWorldHint: false
    input:
      type: object
      required: [path]
      properties:
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    summary: 'Create the directory ${{ args.path }}${{ state.place.entry == "directory" ? ", which exists" : "" }}'
    state:
      place:
        connector: files
        tool: get_file_info
        pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
        ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        arguments:
          path: "${{ args.path }}"
        keep:
          entry: '!result.ok ? "" : result.text.contains("\nisDirectory: true") ? "directory" : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", ")'
          problem: 'result.ok || result.text.startsWith("ENOENT:") ? "" : result.text'
        bind: false
    require:
      - that: state.place.problem == ""
        else: ${{ state.place.problem }}
    execute:
      connector: files
      tool: create_directory
      pin: sha256:605b1b99bb24cc0bd54618c0bc2f88254bbdb6fe4a5004f03540054b30ed98c5
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|MCP error -32602: Input validation|(EEXIST|EACCES|EPERM|ENOTDIR|EROFS): [^,]*, mkdir |E[A-Z]+: [^,]*, (realpath|scandir) )")'
    readback:
      connector: files
      tool: get_file_info
      pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
      ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
      arguments:
        path: "${{ args.path }}"
      absent: 'result.ok ? result.text.contains("\nisDirectory: false") : result.text.matches("^(ENOENT|ENOTDIR):")'
      applied: 'result.ok && result.text.contains("\nisDirectory: true")'
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  files.directory_tree:
    description: Get a recursive tree view of files and directories as a JSON structure. Each entry includes 'name', 'type' (file/directory), and 'children' for directories. Files have no children array, while directories always have a children array (which may be empty). The output is formatted with 2-space indentation for readability. Only works within allowed directories.
    effect: read
    mcp:
      name: directory_tree
      title: Directory Tree
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        excludePatterns:
          type: array
          default: []
          items:
            type: string
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: directory_tree
      pin: sha256:5421e788a6c8faae6dac77eecf9c87fea01d42818492dc404b726cdc613b203c
      arguments: ${{ args }}

  files.edit_file:
    description: Make line-based edits to a text file. Each edit replaces exact line sequences with new content. Returns a git-style diff showing the changes made. Only works within allowed directories.
    effect: reversible
    mcp:
      name: edit_file
      title: Edit File
      annotations:
        openWorldHint: false
    input:
      type: object
      required: [path, edits]
      properties:
        dryRun:
          type: boolean
          description: Preview changes using git-style diff format
          default: false
        edits:
          type: array
          items:
            type: object
            required: [oldText, newText]
            properties:
              newText:
                type: string
                description: Text to replace with
              oldText:
                type: string
                description: Text to search for - must match exactly
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    summary: '${{ args.dryRun ? "Preview an edit of" : "Edit" }} ${{ args.path }}${{ state.preview.problem != "" ? ", which will fail" : !args.dryRun && state.file.text.contains("\r\n") ? ", and turn each CRLF into LF" : "" }}'
    state:
      file:
        connector: files
        tool: read_text_file
        pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
        arguments:
          path: "${{ args.path }}"
        ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        keep:
          exists: result.ok
          text: 'result.ok ? result.text : ""'
          problem: 'result.ok || result.text.startsWith("ENOENT:") ? "" : result.text'
      preview:
        connector: files
        tool: edit_file
        pin: sha256:67ed42d325483a0688f21be0631a9d4963b23505cc3b610b362832cfc2b64552
        arguments:
          path: "${{ args.path }}"
          edits: "${{ args.?edits.orValue([]) }}"
          dryRun: true
        ok: result.ok || result.text.matches("^(Could not find exact match|Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        keep:
          problem: 'result.ok ? "" : result.text'
          diff: 'result.ok && result.text.contains("\n@@ -") ? "@@ -" + result.text.split("\n@@ -", 2)[1].split("\n`", 2)[0] + "\n" : ""'
        bind: false
    require:
      - that: state.file.problem == ""
        else: ${{ state.file.problem }}
      - that: args.dryRun || size(state.preview.diff.split("\n")) <= 20000 && size(state.preview.diff.split("\n@@ -")) * size(bytes(state.file.text + state.preview.diff)) <= 8000000
        else: this edit is too large to be read back; make fewer edits in one call, or use write_file
    review:
      diff: ${{ state.preview.diff }}
      error: '${{ optional.ofNonZeroValue(state.preview.problem) }}'
    execute:
      connector: files
      tool: edit_file
      pin: sha256:67ed42d325483a0688f21be0631a9d4963b23505cc3b610b362832cfc2b64552
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|Destination already exists|Could not find exact match|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENOTEMPTY|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP|EXDEV|EINVAL): [^,]*, (open|read|rename|realpath|scandir|l?stat)\b)")'
    readback:
      connector: files
      tool: read_text_file
      pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
      arguments:
        path: "${{ args.path }}"
      ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
      absent: 'args.dryRun ? !answer.hasValue() : !state.file.exists ? !result.ok && result.text.startsWith("ENOENT:") : result.ok && result.text == state.file.text && (state.preview.problem != "" || state.preview.diff != "" || result.text.contains("\r\n"))'
      applied: 'args.dryRun || result.ok && state.preview.problem == "" && cel.bind(before, state.file.text.replace("\r", ""), cel.bind(after, result.text.replace("\r", ""), cel.bind(patch, state.preview.diff.replace("\r", ""), patch == "" ? after == before : after != before && patch.split("\n@@ -").all(hunk, after.contains(hunk.split("\n").filter(line, line.matches("^[ +]")).map(line, line.substring(1)).join("\n"))) && size(after) - size(before) == size(patch.split("\n").filter(line, line.startsWith("+")).join()) - (patch.matches(r"\n\+.*\n\\ No newline") ? 1 : 0) - size(patch.split("\n").filter(line, line.startsWith("-")).join()) + (patch.matches(r"\n-.*\n\\ No newline") ? 1 : 0))))'
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  files.get_file_info:
    description: Retrieve detailed metadata about a file or directory. Returns comprehensive information including size, creation time, last modified time, permissions, and type. This tool is perfect for understanding file characteristics without reading the actual content. Only works within allowed directories.
    effect: read
    mcp:
      name: get_file_info
      title: Get File Info
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: get_file_info
      pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
      arguments: ${{ args }}

  files.list_allowed_directories:
    description: Returns the list of directories that this server is allowed to access. Subdirectories within these allowed directories are also accessible. Use this to understand which directories and their nested paths are available before trying to access files.
    effect: read
    mcp:
      name: list_allowed_directories
      title: List Allowed Directories
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      properties: {}
    execute:
      connector: files
      tool: list_allowed_directories
      pin: sha256:d12c201516c8d1906dde6cc4373d34c6ef5ad79e75e6470daf15ed0c7ad7beb6
      arguments: ${{ args }}

  files.list_directory:
    description: Get a detailed listing of all files and directories in a specified path. Results clearly distinguish between files and directories with [FILE] and [DIR] prefixes. This tool is essential for understanding directory structure and finding specific files within a directory. Only works within allowed directories.
    effect: read
    mcp:
      name: list_directory
      title: List Directory
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: list_directory
      pin: sha256:050443395a718cb6e842d87cc98ed838a7dc23e658d65b2a99b8519ed94d74ce
      arguments: ${{ args }}

  files.list_directory_with_sizes:
    description: Get a detailed listing of all files and directories in a specified path, including sizes. Results clearly distinguish between files and directories with [FILE] and [DIR] prefixes. This tool is useful for understanding directory structure and finding specific files within a directory. Only works within allowed directories.
    effect: read
    mcp:
      name: list_directory_with_sizes
      title: List Directory with Sizes
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        path:
          type: string
        sortBy:
          type: string
          description: Sort entries by name or size
          default: name
          enum: [name, size]
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: list_directory_with_sizes
      pin: sha256:7fc8fee7e433eca5a7070af2ca2fa21c5041987a15eb797c5acb554f1fb090af
      arguments: ${{ args }}

  files.move_file:
    description: Move or rename files and directories. Can move files between directories and rename them in a single operation. If the destination exists, the operation will fail. Works across different directories and can be used for simple renaming within the same directory. Both source and destination must be within allowed directories.
    effect: reversible
    mcp:
      name: move_file
      title: Move File
      annotations:
        openWorldHint: false
    input:
      type: object
      required: [source, destination]
      properties:
        destination:
          type: string
        source:
          type: string
    canonical:
      source: 'cel.bind(p, args.source, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
      destination: 'cel.bind(p, args.destination, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: ["file:${{ args.source }}", "file:${{ args.destination }}"]
    summary: Move ${{ args.source }} to ${{ args.destination }}
    state:
      source:
        connector: files
        tool: get_file_info
        pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
        ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        arguments:
          path: "${{ args.source }}"
        keep:
          entry: '!result.ok ? "" : result.text.contains("\nisDirectory: true") ? "directory" : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", ")'
          problem: 'result.ok ? "" : result.text'
      destination:
        connector: files
        tool: get_file_info
        pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
        ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        arguments:
          path: "${{ args.destination }}"
        keep:
          entry: '!result.ok ? "" : result.text.contains("\nisDirectory: true") ? "directory" : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", ")'
          problem: 'result.ok || result.text.startsWith("ENOENT:") ? "" : result.text'
    require:
      - that: state.source.problem == ""
        else: ${{ state.source.problem }}
      - that: state.destination.problem == ""
        else: ${{ state.destination.problem }}
      - that: state.destination.entry == ""
        else: "Destination already exists: ${{ args.destination }}"
    execute:
      connector: files
      tool: move_file
      pin: sha256:bb72573553df09e7361fa1a439779864208b4f5260ee9afaa9133c01702c2aec
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|Destination already exists|Could not find exact match|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENOTEMPTY|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP|EXDEV|EINVAL): [^,]*, (open|read|rename|realpath|scandir|l?stat)\b)")'
    readback:
      connector: files
      tool: get_file_info
      pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
      reads:
        source:
          connector: files
          tool: get_file_info
          pin: sha256:61dd08475d41795e1b5282f8950f672b08339690aa9188c45c1540de0ae8f336
          ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
          arguments:
            path: "${{ args.source }}"
      ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
      arguments:
        path: "${{ args.destination }}"
      absent: reads.source.ok && !result.ok && result.text.startsWith("ENOENT:")
      applied: '!reads.source.ok && reads.source.text.matches("^(ENOENT:|Parent directory does not exist)") && result.ok && state.source.entry == (result.text.contains("\nisDirectory: true") ? "directory" : result.text.split("\n").filter(line, line.matches("^(size|modified): ")).join(", "))'
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  files.read_file:
    description: 'Read the complete contents of a file as text. DEPRECATED: Use read_text_file instead.'
    effect: read
    mcp:
      name: read_file
      title: Read File (Deprecated)
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        head:
          type: number
          description: If provided, returns only the first N lines of the file
        path:
          type: string
        tail:
          type: number
          description: If provided, returns only the last N lines of the file
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    state:
      file:
        connector: files
        tool: read_file
        pin: sha256:3dde03dae91f4a26d301f0c07383271d6425778262e850d54193b152b2ab7026
        arguments: ${{ args }}
        ok: '!has(args.head) && !has(args.tail) && (result.ok || result.text.startsWith("ENOENT:"))'
        keep:
          exists: result.ok
          text: 'result.ok ? result.text : ""'
        on_unavailable: {}
    execute:
      connector: files
      tool: read_file
      pin: sha256:3dde03dae91f4a26d301f0c07383271d6425778262e850d54193b152b2ab7026
      arguments: ${{ args }}

  files.read_media_file:
    description: Read a file and return it as a base64-encoded content block with its MIME type. Image and audio files are returned as image/audio content; any other file type is returned as an embedded resource. Only works within allowed directories.
    effect: read
    mcp:
      name: read_media_file
      title: Read Media File
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: array
            items:
              anyOf:
                - type: object
                  required: [type, data, mimeType]
                  additionalProperties: false
                  properties:
                    type:
                      type: string
                      enum: [image, audio]
                    data:
                      type: string
                    mimeType:
                      type: string
                - type: object
                  required: [type, resource]
                  additionalProperties: false
                  properties:
                    type:
                      type: string
                      const: resource
                    resource:
                      type: object
                      required: [uri, blob]
                      additionalProperties: false
                      properties:
                        blob:
                          type: string
                        mimeType:
                          type: string
                        uri:
                          type: string
    input:
      type: object
      required: [path]
      properties:
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: read_media_file
      pin: sha256:bb3949d6652b9efb65127b97c93f71a08900210a5a030bcde42d2ce357b81181
      arguments: ${{ args }}

  files.read_multiple_files:
    description: Read the contents of multiple files simultaneously. This is more efficient than reading files one by one when you need to analyze or compare multiple files. Each file's content is returned with its path as a reference. Failed reads for individual files won't stop the entire operation. Only works within allowed directories.
    effect: read
    mcp:
      name: read_multiple_files
      title: Read Multiple Files
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [paths]
      properties:
        paths:
          type: array
          description: Array of file paths to read. Each path must be a string pointing to a valid file within allowed directories.
          items:
            type: string
          minItems: 1
    canonical:
      paths: 'args.paths.map(p, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: ${{ args.paths.map(p, "file:" + p) }}
    execute:
      connector: files
      tool: read_multiple_files
      pin: sha256:57095ae9af657f05ac29ce31a83ca128048a0dda5479be97764cf2855b878005
      arguments: ${{ args }}

  files.read_text_file:
    description: Read the complete contents of a file from the file system as text. Handles various text encodings and provides detailed error messages if the file cannot be read. Use this tool when you need to examine the contents of a single file. Use the 'head' parameter to read only the first N lines of a file, or the 'tail' parameter to read only the last N lines of a file. Operates on the file as text regardless of extension. Only works within allowed directories.
    effect: read
    mcp:
      name: read_text_file
      title: Read Text File
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path]
      properties:
        head:
          type: number
          description: If provided, returns only the first N lines of the file
        path:
          type: string
        tail:
          type: number
          description: If provided, returns only the last N lines of the file
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    state:
      file:
        connector: files
        tool: read_text_file
        pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
        arguments: ${{ args }}
        ok: '!has(args.head) && !has(args.tail) && (result.ok || result.text.startsWith("ENOENT:"))'
        keep:
          exists: result.ok
          text: 'result.ok ? result.text : ""'
        on_unavailable: {}
    execute:
      connector: files
      tool: read_text_file
      pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
      arguments: ${{ args }}

  files.search_files:
    description: Recursively search for files and directories matching a pattern. The patterns should be glob-style patterns that match paths relative to the working directory. Use pattern like '*.ext' to match files in current directory, and '**/*.ext' to match files in all subdirectories. Returns full paths to all matching items. Great for finding files when you don't know their exact location. Only searches within allowed directories.
    effect: read
    mcp:
      name: search_files
      title: Search Files
      annotations:
        openWorldHint: false
      output:
        type: object
        required: [content]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          content:
            type: string
    input:
      type: object
      required: [path, pattern]
      properties:
        excludePatterns:
          type: array
          default: []
          items:
            type: string
        path:
          type: string
        pattern:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    execute:
      connector: files
      tool: search_files
      pin: sha256:e05ce3bac8345de5d050d516f92806dec3acb6d2a0abb367cd99ca0f1f40c5b8
      arguments: ${{ args }}

  files.write_file:
    description: Create a new file or completely overwrite an existing file with new content. Use with caution as it will overwrite existing files without warning. Handles text content with proper encoding. Only works within allowed directories.
    effect: reversible
    mcp:
      name: write_file
      title: Write File
      annotations:
        idempotentHint: true
        openWorldHint: false
    input:
      type: object
      required: [path, content]
      properties:
        content:
          type: string
        path:
          type: string
    canonical:
      path: 'cel.bind(p, args.path, p.matches(r"^[A-Za-z]:([\\/]|$)") ? p : path.within("/", p.matches("^~(/|$)") ? "/home/me" + p.substring(1) : p.startsWith("/") ? p : "/home/me/notes" + "/" + p))'
    resource: file:${{ args.path }}
    summary: '${{ state.file.exists ? "Overwrite" : "Create" }} ${{ args.path }}'
    state:
      file:
        connector: files
        tool: read_text_file
        pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
        arguments:
          path: "${{ args.path }}"
        ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
        keep:
          exists: result.ok
          text: 'result.ok ? result.text : ""'
          problem: 'result.ok || result.text.startsWith("ENOENT:") ? "" : result.text'
    require:
      - that: state.file.problem == ""
        else: ${{ state.file.problem }}
    review:
      diff: ${{ diff(state.file.text, args.content) }}
    execute:
      connector: files
      tool: write_file
      pin: sha256:502b6a3f5180becca56579b99e98a704968b7c4e77df5d061e1de282143d0371
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(Access denied|Parent directory does not exist|Ambiguous Unicode|Destination already exists|Could not find exact match|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENOTEMPTY|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP|EXDEV|EINVAL): [^,]*, (open|read|rename|realpath|scandir|l?stat)\b)")'
    readback:
      connector: files
      tool: read_text_file
      pin: sha256:3105879eb33e8ec9fda277e9bcf4828973f4e31d7240f816c2ab8a22a34b226f
      arguments:
        path: "${{ args.path }}"
      ok: result.ok || result.text.matches("^(Access denied|Parent directory does not exist|Ambiguous Unicode|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|ENAMETOOLONG|ELOOP):)")
      absent: 'state.file.exists ? result.ok && result.text == state.file.text && result.text != args.content : !result.ok && result.text.startsWith("ENOENT:")'
      applied: result.ok && result.text == args.content
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s
