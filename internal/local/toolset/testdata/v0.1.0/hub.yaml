# The tools of the MCP server hub, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name hub" has shown it and you accept.
version: 1

connectors:
  hub:
    mcp:
      command: [github-mcp-server]
      timeout: 60s

# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy:
  - name: hub-allow
    then: allow
    actions:
      - hub.get_me
      - hub.issue_read
      - hub.list_issues
  - name: hub-approve
    then: approve
    approvers:
      self: true
    actions:
      - hub.issue_write
      - hub.star_repository

actions:
  hub.get_me:
    effect: read
    mcp:
      name: get_me
    input:
      type: object
      required: []
      properties: {}
    execute:
      connector: hub
      tool: get_me
      pin: sha256:094ef150c658ba83da1ca02d6de0a01590d598280814f3ee201e0f66facb4223
      arguments: ${{ args }}

  hub.issue_read:
    effect: read
    mcp:
      name: issue_read
    input:
      type: object
      required: [owner, repo, method, issue_number]
      properties:
        issue_number:
          type: number
        method:
          type: string
        owner:
          type: string
        repo:
          type: string
    canonical:
      owner: args.owner.lowerAscii()
      repo: args.repo.lowerAscii()
    resource: github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.issue_number }}
    state:
      issue:
        connector: hub
        tool: issue_read
        pin: sha256:608cddb874912506f66a4a3493ee40d2fc63e3d0706a98c422cc906512e87221
        arguments: ${{ args }}
        ok: result.ok && args.method == "get"
        keep:
          title: 'result.ok ? result.body.title : ""'
          body: 'result.ok ? result.body.?body.orValue("") : ""'
          state: 'result.ok ? result.body.state : ""'
          labels: 'result.ok ? result.body.?labels.orValue([]) : []'
          assignees: 'result.ok ? result.body.?assignees.orValue([]) : []'
        on_unavailable: {}
    execute:
      connector: hub
      tool: issue_read
      pin: sha256:608cddb874912506f66a4a3493ee40d2fc63e3d0706a98c422cc906512e87221
      arguments: ${{ args }}

  hub.issue_write:
    effect: irreversible
    mcp:
      name: issue_write
    input:
      type: object
      required: [owner, repo, method]
      properties:
        assignees:
          type: array
          items:
            type: string
        body:
          type: string
        issue_number:
          type: number
        labels:
          type: array
          items:
            type: string
        method:
          type: string
        milestone:
          type: number
        owner:
          type: string
        repo:
          type: string
        state:
          type: string
        title:
          type: string
    canonical:
      owner: args.owner.lowerAscii()
      repo: args.repo.lowerAscii()
    resource: 'github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.method == "create" ? "new/" + args.?title.orValue("") : string(int(args.?issue_number.orValue(0.0))) }}'
    summary: '${{ args.method == "create" ? "Open an issue in " + args.owner + "/" + args.repo + ": " + args.?title.orValue("") : "Update " + args.owner + "/" + args.repo + "#" + string(int(args.?issue_number.orValue(0.0))) + ": " + state.issue.title }}'
    state:
      issue:
        connector: hub
        tool: issue_read
        pin: sha256:608cddb874912506f66a4a3493ee40d2fc63e3d0706a98c422cc906512e87221
        arguments:
          owner: ${{ args.owner }}
          repo: ${{ args.repo }}
          method: get
          issue_number: '${{ args.method == "create" ? 0 : int(args.?issue_number.orValue(0.0)) }}'
        ok: 'result.ok || result.text.matches(r"^(missing required parameter|parameter \w+ is not|failed to [^\n]*?: GET \S+: 4(01 |03 Resource |04 |10 |51 ))")'
        keep:
          title: 'result.ok ? result.body.title : ""'
          body: 'result.ok ? result.body.?body.orValue("") : ""'
          state: 'result.ok ? result.body.state : ""'
          labels: 'result.ok ? result.body.?labels.orValue([]) : []'
          assignees: 'result.ok ? result.body.?assignees.orValue([]) : []'
          problem: 'result.ok || args.method == "create" ? "" : result.text'
          version: '!result.ok ? [] : ["updated_at", "title", "body", "state", "state_reason", "labels", "assignees", "milestone", "issue_type", "field_values"].map(f, result.body[?f].orValue(""))'
        bind: [title, body, state, labels, assignees]
      issues:
        connector: hub
        tool: list_issues
        pin: sha256:b73e3c995fe0a0cf0b45a9e18c14b4961b12f601f892a336a096c3fe34ca8d06
        arguments:
          owner: ${{ args.owner }}
          repo: ${{ args.repo }}
          orderBy: CREATED_AT
          direction: DESC
          perPage: '${{ args.method == "create" ? 30 : 1 }}'
        ok: result.ok || args.method != "create" || result.text.contains("Could not resolve to a Repository")
        keep:
          newest: 'result.ok ? result.body.issues[?0].?number.orValue(0) : 0'
          same: '!result.ok || args.method != "create" ? [] : cel.bind(forms, cel.bind(t, args.?title.orValue("").trim(), [t, t.replace("&", "&amp;").replace("''", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]), result.body.issues.filter(i, i.title.trim() in forms).map(i, i.number))'
          problem: 'result.ok || args.method != "create" ? "" : result.text'
        bind: [same]
    require:
      - that: state.issue.problem + state.issues.problem == ""
        else: ${{ state.issue.problem + state.issues.problem }}
    review:
      diff: '${{ diff(args.method == "create" ? "" : state.issue.title + "\n\n" + state.issue.body + "\n", (args.?title.orValue("") == "" ? state.issue.title : args.title) + "\n\n" + (args.?body.orValue("") == "" ? state.issue.body : args.body) + "\n") }}'
    execute:
      connector: hub
      tool: issue_write
      pin: sha256:e6a1dc3e4c17d591303be19077ef165467e7018764957aa5a26960e2ae43dd8f
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ (is not|must not|could not)|No update parameters provided|invalid method|unknown (method|type): |\w+ is required for |an issue cannot block|duplicate_of (can|must) |(either|only one of) after_id or before_id|failed to resolve issue_fields: |failed to [\w ./-]+: ([A-Z]+ \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request|Repository creation failed|Reviews? (may only|cannot) be requested|expected head sha did|merge conflict between|There are no new commits))")'
    readback:
      connector: hub
      tool: issue_read
      pin: sha256:608cddb874912506f66a4a3493ee40d2fc63e3d0706a98c422cc906512e87221
      reads:
        issues:
          connector: hub
          tool: list_issues
          pin: sha256:b73e3c995fe0a0cf0b45a9e18c14b4961b12f601f892a336a096c3fe34ca8d06
          arguments:
            owner: ${{ args.owner }}
            repo: ${{ args.repo }}
            orderBy: CREATED_AT
            direction: DESC
            perPage: '${{ args.method == "create" ? 30 : 1 }}'
          ok: result.ok || args.method != "create" || result.text.contains("Could not resolve to a Repository")
      arguments:
        owner: ${{ args.owner }}
        repo: ${{ args.repo }}
        method: get
        issue_number: '${{ args.method != "create" ? dyn(args.issue_number) : answer.hasValue() ? dyn(int(answer.value().body.url.split("/issues/").filter(part, part.matches("^[0-9]+$"))[0])) : cel.bind(forms, cel.bind(t, args.?title.orValue("").trim(), [t, t.replace("&", "&amp;").replace("''", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]), reads.issues.body.issues.filter(i, i.number > state.issues.newest && i.title.trim() in forms)[?0].?number.orValue(0)) }}'
      ok: result.ok || result.text.startsWith("missing required parameter")
      absent: '!answer.hasValue() && (args.method == "create" ? result.text.startsWith("missing required parameter") && (size(reads.issues.body.issues) < 30 || reads.issues.body.issues.exists(i, i.number <= state.issues.newest)) && (!args.?title.orValue("").matches(r"[^\t\n -~]|[<&]|```") || reads.issues.body.issues.all(i, i.number <= state.issues.newest)) : result.ok && state.issue.version == ["updated_at", "title", "body", "state", "state_reason", "labels", "assignees", "milestone", "issue_type", "field_values"].map(f, result.body[?f].orValue("")))'
      applied: result.ok && [[args.?title, optional.of(result.body.title)], [args.?body, result.body.?body]].all(pair, cel.bind(sent, pair[0].orValue(""), sent == "" || pair[1].orValue("").trim() in cel.bind(t, sent.trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]) || answer.hasValue() && sent.matches(r"[^\t\n -~]|[<&]|```"))) && (args.method == "create" || args.?state.orValue(result.body.state) == result.body.state && (answer.hasValue() || result.body.state == "open" || dyn(args).?state_reason.orValue("") in ["", result.body.?state_reason.orValue("")]) && [[args.?labels, result.body.?labels], [args.?assignees, result.body.?assignees]].all(pair, !pair[0].hasValue() || sets.equivalent(pair[0].value().map(name, name.lowerAscii()), pair[1].orValue([]).map(name, name.lowerAscii()))) && (answer.hasValue() || !dyn(args).exists(name, name in ["milestone", "type", "issue_fields", "duplicate_of"])))
    recovery:
      attempts: 1
      settles_within: 90s
    repeat_after: 0s

  hub.list_issues:
    effect: read
    mcp:
      name: list_issues
    input:
      type: object
      required: [owner, repo]
      properties:
        direction:
          type: string
        orderBy:
          type: string
        owner:
          type: string
        perPage:
          type: number
        repo:
          type: string
    execute:
      connector: hub
      tool: list_issues
      pin: sha256:b73e3c995fe0a0cf0b45a9e18c14b4961b12f601f892a336a096c3fe34ca8d06
      arguments: ${{ args }}

  hub.star_repository:
    effect: irreversible
    mcp:
      name: star_repository
    input:
      type: object
      required: [owner, repo]
      properties:
        owner:
          type: string
        repo:
          type: string
    canonical:
      owner: args.owner.lowerAscii()
      repo: args.repo.lowerAscii()
    execute:
      connector: hub
      tool: star_repository
      pin: sha256:8c5e0973976f93376330e8f85584959d2279aa87d46b4464d0059af018a215a5
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ (is not|must not|could not)|No update parameters provided|invalid method|unknown (method|type): |\w+ is required for |an issue cannot block|duplicate_of (can|must) |(either|only one of) after_id or before_id|failed to resolve issue_fields: |failed to [\w ./-]+: ([A-Z]+ \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request|Repository creation failed|Reviews? (may only|cannot) be requested|expected head sha did|merge conflict between|There are no new commits))")'
    readback: none
    recovery:
      attempts: 1
      settles_within: 90s
    repeat_after: 0s
