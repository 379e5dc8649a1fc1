# The tools of the MCP server browser, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name browser" has shown it and you accept.
version: 1

connectors:
  browser:
    mcp:
      command: [playwright-mcp, --headless, --caps, pdf]
      timeout: 60s

# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy:
  - name: browser-approve
    then: approve
    approvers:
      self: true
    actions:
      - browser.browser_click
      - browser.browser_close
      - browser.browser_drag
      - browser.browser_drop
      - browser.browser_emulate_media
      - browser.browser_evaluate
      - browser.browser_file_upload
      - browser.browser_fill_form
      - browser.browser_handle_dialog
      - browser.browser_hover
      - browser.browser_navigate
      - browser.browser_navigate_back
      - browser.browser_press_key
      - browser.browser_resize
      - browser.browser_run_code_unsafe
      - browser.browser_select_option
      - browser.browser_tabs
      - browser.browser_type
  - name: browser-allow
    then: allow
    actions:
      - browser.browser_console_messages
      - browser.browser_find
      - browser.browser_network_request
      - browser.browser_network_requests
      - browser.browser_pdf_save
      - browser.browser_snapshot
      - browser.browser_take_screenshot
      - browser.browser_wait_for

actions:
  browser.browser_click:
    description: Perform click on a web page
    effect: irreversible
    mcp:
      name: browser_click
      title: Click
    input:
      type: object
      required: [target]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        button:
          type: string
          description: Button to click, defaults to left
          enum: [left, right, middle]
        doubleClick:
          type: boolean
          description: Whether to perform a double click instead of a single click
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        modifiers:
          type: array
          description: Modifier keys to press
          items:
            type: string
            enum: [Alt, Control, ControlOrMeta, Meta, Shift]
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_click
      pin: sha256:6f41f5350b6e39ae006dac426d1bf4a9b24122dca9f3e1a4240c6cb323ff75e6
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_close:
    description: Close the browser and all open tabs.
    effect: irreversible
    mcp:
      name: browser_close
      title: Close browser
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties: {}
    execute:
      connector: browser
      tool: browser_close
      pin: sha256:95ae90d0c8563d406fdac9a5518d81855f113e1da2dabe84425593ced7eb314e
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_console_messages:
    description: Returns all console messages
    effect: read
    mcp:
      name: browser_console_messages
      title: Get console messages
      annotations:
        destructiveHint: false
    input:
      type: object
      required: [level]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        all:
          type: boolean
          description: Return all console messages since the beginning of the session, not just since the last navigation. Defaults to false.
        filename:
          type: string
          description: File name to save the console messages to. Relative file names are resolved against the workspace root. If not provided, messages are returned as text.
        level:
          type: string
          description: Level of the console messages to return. Each level includes the messages of more severe levels. Defaults to "info".
          default: info
          enum: [error, warning, info, debug]
    execute:
      connector: browser
      tool: browser_console_messages
      pin: sha256:b821916fa1bdd8623608f42dfbde19be5f5eeb311e41ee247b618403efe9f98f
      arguments: ${{ args }}

  browser.browser_drag:
    description: Perform drag and drop between two elements
    effect: irreversible
    mcp:
      name: browser_drag
      title: Drag mouse
    input:
      type: object
      required: [startTarget, endTarget]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        endElement:
          type: string
          description: Human-readable target element description used to obtain the permission to interact with the element
        endTarget:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
        startElement:
          type: string
          description: Human-readable source element description used to obtain the permission to interact with the element
        startTarget:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_drag
      pin: sha256:a6450e6b5bcccf7c3cf8a2ec781a1f0272d0a3744e2f8c70ef7cc5a8188ff16b
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_drop:
    description: Drop files or MIME-typed data onto an element, as if dragged from outside the page. At least one of "paths" or "data" must be provided.
    effect: irreversible
    mcp:
      name: browser_drop
      title: Drop files or data onto an element
    input:
      type: object
      required: [target]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        data:
          type: object
          description: 'Data to drop, as a map of MIME type to string value (e.g. {"text/plain": "hello", "text/uri-list": "https://example.com"}).'
          additionalProperties:
            type: string
          propertyNames:
            type: string
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        paths:
          type: array
          description: Absolute paths to files to drop onto the element.
          items:
            type: string
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_drop
      pin: sha256:eb5dd784cf69d6f41a205ee75618c5be79549c968546d752ad5f254a06e7569f
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_emulate_media:
    description: Emulate CSS media features for the page, for example switch between the light and dark color scheme. Omitted parameters are left unchanged; null clears an override.
    effect: irreversible
    mcp:
      name: browser_emulate_media
      title: Emulate media features
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        colorScheme:
          description: Emulates the prefers-color-scheme media feature
          anyOf:
            - type: string
              enum: [light, dark]
            - type: 'null'
        contrast:
          description: Emulates the prefers-contrast media feature
          anyOf:
            - type: string
              enum: [more, no-preference]
            - type: 'null'
        forcedColors:
          description: Emulates the forced-colors media feature
          anyOf:
            - type: string
              enum: [active, none]
            - type: 'null'
        media:
          description: Changes the CSS media type of the page
          anyOf:
            - type: string
              enum: [screen, print]
            - type: 'null'
        reducedMotion:
          description: Emulates the prefers-reduced-motion media feature
          anyOf:
            - type: string
              enum: [reduce, no-preference]
            - type: 'null'
    execute:
      connector: browser
      tool: browser_emulate_media
      pin: sha256:e1550996bba73f697808b50f9ead3ce915acdd6010b0c1b1709d2bb5d3124eeb
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_evaluate:
    description: Evaluate JavaScript expression on page or element
    effect: irreversible
    mcp:
      name: browser_evaluate
      title: Evaluate JavaScript
    input:
      type: object
      required: [function]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        filename:
          type: string
          description: File name to save the result to. Relative file names are resolved against the workspace root. If not provided, result is returned as text.
        function:
          type: string
          description: () => { /* code */ } or (element) => { /* code */ } when element is provided
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_evaluate
      pin: sha256:b3830549fa93a350e3571a1ef3c8ff389c14520c93a5297502f3726a484b841a
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_file_upload:
    description: Upload one or multiple files
    effect: irreversible
    mcp:
      name: browser_file_upload
      title: Upload files
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        paths:
          type: array
          description: The absolute paths to the files to upload. Can be single file or multiple files. If omitted, file chooser is cancelled.
          items:
            type: string
    execute:
      connector: browser
      tool: browser_file_upload
      pin: sha256:f7ebad7cd1ffbd998465ce196b5f064f725b4517856dafea693b3c91a4578e81
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_fill_form:
    description: Fill multiple form fields
    effect: irreversible
    mcp:
      name: browser_fill_form
      title: Fill form
    input:
      type: object
      required: [fields]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        fields:
          type: array
          description: Fields to fill in
          items:
            type: object
            required: [target, name, type, value]
            additionalProperties: false
            properties:
              type:
                type: string
                description: Type of the field
                enum: [textbox, checkbox, radio, combobox, slider]
              element:
                type: string
                description: Human-readable element description used to obtain permission to interact with the element
              name:
                type: string
                description: Human-readable field name
              target:
                type: string
                description: Exact target element reference from the page snapshot, or a unique element selector
              value:
                type: string
                description: Value to fill in the field. If the field is a checkbox, the value should be `true` or `false`. If the field is a combobox, the value should be the text of the option.
    execute:
      connector: browser
      tool: browser_fill_form
      pin: sha256:86d4b856ee64ee83890a5cc8a245ca460eba854ef583b13c400e3d994611969d
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_find:
    description: Search the accessibility snapshot of the current page for text or a regular expression. Returns matching snapshot nodes with a few lines of surrounding context (like search snippets), each shown under its path from the root of the tree, which is cheaper than capturing the whole snapshot when you only need to locate an element and its ref.
    effect: read
    mcp:
      name: browser_find
      title: Find in page snapshot
      annotations:
        destructiveHint: false
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        filename:
          type: string
          description: Save results to a file instead of returning them in the response. Relative file names are resolved against the workspace root.
        maxResults:
          type: number
          description: Maximum number of matching items to return. Defaults to returning all matches.
        regex:
          type: string
          description: Regular expression to search for in the page snapshot. Matching is case-sensitive by default; wrap the pattern in slashes to add flags, e.g. "/error/i" for case-insensitive. Provide either text or regex, not both.
        text:
          type: string
          description: Plain text to search for in the page snapshot (case-insensitive substring match). Provide either text or regex, not both.
    execute:
      connector: browser
      tool: browser_find
      pin: sha256:5031836fdf0ebb4ea4b954442b1d51e6866d46a4e6708f467279e58901198af7
      arguments: ${{ args }}

  browser.browser_handle_dialog:
    description: Handle a dialog
    effect: irreversible
    mcp:
      name: browser_handle_dialog
      title: Handle a dialog
    input:
      type: object
      required: [accept]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        accept:
          type: boolean
          description: Whether to accept the dialog.
        promptText:
          type: string
          description: The text of the prompt in case of a prompt dialog.
    execute:
      connector: browser
      tool: browser_handle_dialog
      pin: sha256:ea4a5d37a18ca6af9cd5eb5abce99a0dc1ef194b557cbeb40a0950abb5f2d364
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_hover:
    description: Hover over element on page
    effect: irreversible
    mcp:
      name: browser_hover
      title: Hover mouse
    input:
      type: object
      required: [target]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_hover
      pin: sha256:b5372ccb8bd07e969f5b5c2227ad15257ce2c3eb95513e82d4cf8290d4314b99
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_navigate:
    description: Navigate to a URL
    effect: irreversible
    mcp:
      name: browser_navigate
      title: Navigate to a URL
    input:
      type: object
      required: [url]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        url:
          type: string
          description: The URL to navigate to
    execute:
      connector: browser
      tool: browser_navigate
      pin: sha256:fd8dac8274fdaff3f8338c9a76c2dc2ecb05084d2a48c8605246b05bb91fccc0
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_navigate_back:
    description: Go back to the previous page in the history
    effect: irreversible
    mcp:
      name: browser_navigate_back
      title: Go back
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties: {}
    execute:
      connector: browser
      tool: browser_navigate_back
      pin: sha256:c8050b7afb59e9dcdbd30d19bcfbf899ea4ac808feca3f2d3c59e227ffd5e829
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_network_request:
    description: Returns full details (headers and body) of a single network request, or a single part if `part` is set. Use the number from browser_network_requests.
    effect: read
    mcp:
      name: browser_network_request
      title: Show network request details
      annotations:
        destructiveHint: false
    input:
      type: object
      required: [index]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        filename:
          type: string
          description: File name to save the result to. Relative file names are resolved against the workspace root. If not provided, output is returned as text.
        index:
          type: integer
          description: 1-based index of the request, as printed by browser_network_requests.
          maximum: 9007199254740991
          minimum: 1
        part:
          type: string
          description: Return only this part of the request. Omit to return full details.
          enum: [request-headers, request-body, response-headers, response-body]
    execute:
      connector: browser
      tool: browser_network_request
      pin: sha256:2d71db9898954d2cbd22384bf77557bd7321fecd6466cc748423fded08551f4a
      arguments: ${{ args }}

  browser.browser_network_requests:
    description: Returns a numbered list of network requests since loading the page. Use browser_network_request with the number to get full details.
    effect: read
    mcp:
      name: browser_network_requests
      title: List network requests
      annotations:
        destructiveHint: false
    input:
      type: object
      required: [static]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        all:
          type: boolean
          description: Return all network requests since the beginning of the session, not just since the last navigation. Defaults to false.
        filename:
          type: string
          description: File name to save the network requests to. Relative file names are resolved against the workspace root. If not provided, requests are returned as text.
        filter:
          type: string
          description: Only return requests whose URL matches this regexp (e.g. "/api/.*user").
        static:
          type: boolean
          description: Whether to include successful static resources like images, fonts, scripts, etc. Defaults to false.
          default: false
    execute:
      connector: browser
      tool: browser_network_requests
      pin: sha256:2c7c6d77debda7883d8a51f8b6c5eb602040c9e24540bd67c131fc9af91df93c
      arguments: ${{ args }}

  browser.browser_pdf_save:
    description: Save page as PDF
    effect: read
    mcp:
      name: browser_pdf_save
      title: Save as PDF
      annotations:
        destructiveHint: false
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        filename:
          type: string
          description: File name to save the pdf to. Relative file names are resolved against the workspace root. If not specified, the pdf is saved into the output directory as `page-{timestamp}.pdf`.
    execute:
      connector: browser
      tool: browser_pdf_save
      pin: sha256:beae6bb76152249d08d0ac3d979ec73ee33cad278f7dcbc793c4e2840b576d75
      arguments: ${{ args }}

  browser.browser_press_key:
    description: Press a key on the keyboard
    effect: irreversible
    mcp:
      name: browser_press_key
      title: Press a key
    input:
      type: object
      required: [key]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        key:
          type: string
          description: Name of the key to press or a character to generate, such as `ArrowLeft` or `a`
    execute:
      connector: browser
      tool: browser_press_key
      pin: sha256:ed727fdfdcd11f14150cd85afb1436a3896672f3584e7a9913e9f829715381cc
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_resize:
    description: Resize the browser window
    effect: irreversible
    mcp:
      name: browser_resize
      title: Resize browser window
    input:
      type: object
      required: [width, height]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        height:
          type: number
          description: Height of the browser window
        width:
          type: number
          description: Width of the browser window
    execute:
      connector: browser
      tool: browser_resize
      pin: sha256:cffccc03c22f338d1a93ad34e8721e52e2be33f5ff98ccf7ff7dfbd0fd428884
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_run_code_unsafe:
    description: 'Run a Playwright code snippet. Unsafe: executes arbitrary JavaScript in the Playwright server process and is RCE-equivalent.'
    effect: irreversible
    mcp:
      name: browser_run_code_unsafe
      title: Run Playwright code (unsafe)
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        code:
          type: string
          description: 'A JavaScript function containing Playwright code to execute. It will be invoked with a single argument, page, which you can use for any page interaction. For example: `async (page) => { await page.getByRole(''button'', { name: ''Submit'' }).click(); return await page.title(); }`'
        filename:
          type: string
          description: Load code from the specified file. Relative file names are resolved against the workspace root. If both code and filename are provided, code will be ignored.
    execute:
      connector: browser
      tool: browser_run_code_unsafe
      pin: sha256:d888ee44cbec44160a1e3bfdacf11cf8c877c5dae01cdf740627be39587a39b4
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_select_option:
    description: Select an option in a dropdown
    effect: irreversible
    mcp:
      name: browser_select_option
      title: Select option
    input:
      type: object
      required: [target, values]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
        values:
          type: array
          description: Array of values to select in the dropdown. This can be a single value or multiple values.
          items:
            type: string
    execute:
      connector: browser
      tool: browser_select_option
      pin: sha256:5a8e124490af20fc31cfb3c285abec8994cf76e5309c12ce6f49e032ea9fa1a5
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_snapshot:
    description: Capture accessibility snapshot of the current page, this is better than screenshot
    effect: read
    mcp:
      name: browser_snapshot
      title: Page snapshot
      annotations:
        destructiveHint: false
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        boxes:
          type: boolean
          description: Include each element's bounding box as [box=x,y,width,height] in the snapshot. Coordinates are viewport-relative, in CSS pixels (Element.getBoundingClientRect)
        depth:
          type: number
          description: Limit the depth of the snapshot tree
        filename:
          type: string
          description: Save snapshot to a file instead of returning it in the response. Relative file names are resolved against the workspace root.
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_snapshot
      pin: sha256:659a4045cb23ecfb31ac23086937b82504aeb765e698de68c9794ac3638762ef
      arguments: ${{ args }}

  browser.browser_tabs:
    description: List, create, close, or select a browser tab.
    effect: irreversible
    mcp:
      name: browser_tabs
      title: Manage tabs
    input:
      type: object
      required: [action]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        action:
          type: string
          description: Operation to perform
          enum: [list, new, close, select]
        index:
          type: number
          description: Tab index, used for close/select. If omitted for close, current tab is closed.
        isolatedContext:
          type: string
          description: Name of an isolated browser context to create the new tab in, used for new. Tabs in the same isolated context share cookies and storage, tabs in different contexts are fully isolated. If omitted or "default", the tab is created in the default context.
        url:
          type: string
          description: URL to navigate to in the new tab, used for new.
    execute:
      connector: browser
      tool: browser_tabs
      pin: sha256:a1ad4765f9e43164e6f4f7cef224f3ebea68ab40274b7730824e7ae971c96996
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_take_screenshot:
    description: Take a screenshot of the current page. Use browser_snapshot for actions by default. With the vision capability enabled, use screenshot coordinates with the coordinate-based mouse tools for elements not exposed in the accessibility snapshot.
    effect: read
    mcp:
      name: browser_take_screenshot
      title: Take a screenshot
      annotations:
        destructiveHint: false
    input:
      type: object
      required: [scale]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        type:
          type: string
          description: Image format for the screenshot. If unset, inferred from the filename extension, otherwise png.
          enum: [png, jpeg, webp]
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        filename:
          type: string
          description: File name to save the screenshot to. Relative file names are resolved against the workspace root. If not specified, the screenshot is saved into the output directory as `page-{timestamp}.{png|jpeg|webp}`.
        fullPage:
          type: boolean
          description: When true, takes a screenshot of the full scrollable page, instead of the currently visible viewport. Cannot be used with element screenshots.
        scale:
          type: string
          description: Image resolution scale. "css" produces a screenshot sized in CSS pixels (smaller, consistent across devices). "device" produces a high-resolution screenshot using device pixels (larger, accounts for the device pixel ratio). Default is css.
          default: css
          enum: [css, device]
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
    execute:
      connector: browser
      tool: browser_take_screenshot
      pin: sha256:e068ec7e6a64bffdde0c3924c4e508608e49af188e3aff3bd3191cfa1123747a
      arguments: ${{ args }}

  browser.browser_type:
    description: Type text into editable element
    effect: irreversible
    mcp:
      name: browser_type
      title: Type text
    input:
      type: object
      required: [target, text]
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        element:
          type: string
          description: Human-readable element description used to obtain permission to interact with the element
        slowly:
          type: boolean
          description: Whether to type one character at a time. Useful for triggering key handlers in the page. By default entire text is filled in at once.
        submit:
          type: boolean
          description: Whether to submit entered text (press Enter after)
        target:
          type: string
          description: Exact target element reference from the page snapshot, or a unique element selector
        text:
          type: string
          description: Text to type into the element
    execute:
      connector: browser
      tool: browser_type
      pin: sha256:78f56080446342bcab4c4dcde051a942a255afd6d91145ee611680b28c1388d3
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  browser.browser_wait_for:
    description: Wait for text to appear or disappear or a specified time to pass. When both text and textGone are provided, waits for the first one to happen
    effect: read
    mcp:
      name: browser_wait_for
      title: Wait for
      annotations:
        destructiveHint: false
    input:
      type: object
      $schema: https://json-schema.org/draft/2020-12/schema
      additionalProperties: false
      properties:
        text:
          type: string
          description: The text to wait for
        textGone:
          type: string
          description: The text to wait for to disappear
        time:
          type: number
          description: The time to wait in seconds, at most 30. When combined with text or textGone, serves as a timeout for them instead of the default action timeout
    execute:
      connector: browser
      tool: browser_wait_for
      pin: sha256:4704371fac59be96821fc4811823195167e5609e31cd0c4d050a4d6ade6d541b
      arguments: ${{ args }}
