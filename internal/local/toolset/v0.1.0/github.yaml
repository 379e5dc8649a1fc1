# GitHub's MCP server, github/github-mcp-server, as of v1.10.1.
#
# Its errors name the step that failed. GitHub's answer follows as "METHOD URL: STATUS message", but a 422 has its
# message alone, and so is known only by its words. A 5xx, or a reply that was lost, leaves doubt.
#
# It shows titles and bodies with HTML escaped, and with tags, invisible characters and some of a code fence's first
# line removed. So a text can be found again if it was only escaped, and proved missing only if it is plain ASCII.
servers: [github-mcp-server]

shared:
  - &names
    owner: args.owner.lowerAscii()
    repo: args.repo.lowerAscii()
  - &repo
    owner: ${{ args.owner }}
    repo: ${{ args.repo }}
  # GitHub ends a request after ten seconds, but a tool makes up to eight, and reads can lag behind them.
  - &change
    canonical: *names
    recovery: {settles_within: 90s}

  # For a tool whose one write is its last step. The steps that follow a write in issue_write and update_pull_request
  # start with a capital, or have more to say, and do not match.
  - &refused
    refused: >-
      !result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ (is not|must not|could not)|No update parameters provided|invalid method|unknown (method|type): |\w+ is required for |an issue cannot block|duplicate_of (can|must) |(either|only one of) after_id or before_id|failed to resolve issue_fields: |failed to [\w ./-]+: ([A-Z]+ \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request|Repository creation failed|Reviews? (may only|cannot) be requested|expected head sha did|merge conflict between|There are no new commits))")
  # For a tool that writes to a branch. Until the branch moves nothing has happened, whatever an earlier step says.
  - &unmoved
    refused: >-
      !result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ is not|SHA mismatch: |File already exists at |Path .* is a directory, not a file|\{.error.:.symlink_write_requires_opt_in|failed to (get|verify|check) [A-Za-z ]+: |failed to create (tree|commit): |failed to (create/update file|create branch|update reference): ([A-Z]+ \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request|Reference (already exists|does not exist|update failed)|\S+ is not a valid ref name|Update is not a fast forward|Repository rule violations found|Protected branch update failed|Changes must be made through a pull request|Required status check))")
  # A reaction is added before the comment, so with both, the comment's failure does not prove that nothing happened.
  - &uncommented
    refused: >-
      !result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ is not|comment_?[iI]d (must|cannot|can only|does not) |at least one of body or reaction|(body|reaction) (cannot be empty|must be one of)|failed to [a-z ]+: ([A-Z]+ \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request))")
      && !(has(dyn(args).reaction) && result.text.matches("^failed to (create comment|add reply)"))
  # GraphQL has no status to go by. These are the steps before the mutation, and what GitHub says in turning one down.
  - &unmutated
    refused: >-
      !result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ is not|unknown method: |\w+ is required for |at least one of new_name|copilot isn.t available|failed to get (suggested actors|issue ID|pull request|issue|current user|latest review for current user): |Failed to find (repository|label): |No pending review found|The latest review, found at |Failed to add comment to pending review\. |([Ff]ailed to [a-z ]+: )?(non-200 OK status code: 4(0[0-79]|[12]\d) |Could not resolve to |Resource not accessible by |Name has already been taken|(Review )?Can not (approve|request changes on) your own pull request|User can only have one pending review))")

  # An answer that says how things stand. Asking again would get the same.
  - &definite >-
    result.ok || result.text.matches(r"^(missing required parameter|parameter \w+ is not|failed to [^\n]*?: GET \S+: 4(01 |03 Resource |04 |10 |51 ))")
  - &problem 'result.ok ? "" : result.text'

  - &pull
    tool: pull_request_read
    arguments: {<<: *repo, method: get, pullNumber: "${{ args.pullNumber }}"}
  - &pull-resource github:${{ args.owner }}/${{ args.repo }}/pull/${{ args.pullNumber }}
  - &pull-facts
    head: 'result.ok ? result.body.head.sha : ""'
    base: 'result.ok ? result.body.base.ref : ""'
    title: 'result.ok ? result.body.title : ""'
    body: 'result.ok ? result.body.?body.orValue("") : ""'
    state: '!result.ok ? "" : result.body.merged ? "merged" : result.body.state'
    draft: result.ok && result.body.draft
  - &issue-facts
    title: 'result.ok ? result.body.title : ""'
    body: 'result.ok ? result.body.?body.orValue("") : ""'
    state: 'result.ok ? result.body.state : ""'
    labels: 'result.ok ? result.body.?labels.orValue([]) : []'
    assignees: 'result.ok ? result.body.?assignees.orValue([]) : []'

  # Given a file that is missing, get_file_contents may answer with others like it, and given a missing main, with the
  # default branch's. Neither counts as the file. It does the same after any failure, so if what it then offers is the
  # very file or branch, nothing has been learned.
  - &found >-
    result.ok ? !result.text.contains("default branch 'refs/heads/main' was used") && !(result.text.startsWith("Resolved potential matches") &&
    result.text.contains(strings.quote(path.within("/", "/" + args.?path.orValue("")).substring(1))))
    : result.text.matches(r"^(Failed to get file contents\. The path does not|failed to resolve git reference: .*(GET \S+: 40[49] |could not resolve ref))")
  - &sha >-
    !result.ok || result.text.contains("Note: the provided ref") ? ""
    : result.text.matches(r"^(successfully downloaded|File .* is too large).*\(SHA: \w+\)$") ? result.text.substring(result.text.lastIndexOf(" ") + 1).replace(")", "")
    : result.text.startsWith("{") ? result.body.?sha.orValue("") : ""
  - &contents
    tool: get_file_contents
    arguments: {<<: *repo, path: "${{ args.path }}", ref: "refs/heads/${{ args.branch }}"}
    ok: *found
  - &file
    <<: *change
    effect: reversible
    canonical:
      <<: *names
      path: path.within("/", "/" + args.path).substring(1)
    resource:
      - github:${{ args.owner }}/${{ args.repo }}/tree/${{ args.branch }}
      - github:${{ args.owner }}/${{ args.repo }}/blob/${{ args.branch }}/${{ args.path }}
    state:
      file:
        <<: *contents
        keep:
          sha: *sha
          text: 'result.text.contains("Note: the provided ref") ? "" : result.content[?1].?resource.?text.orValue("")'
        bind: [sha]
    execute: *unmoved

  # The server puts this name into a URL as it is.
  - &branch
    tool: get_commit
    arguments: {<<: *repo, sha: 'heads/${{ args.branch.replace("%", "%25").replace("#", "%23") }}', perPage: 1}
    ok: 'result.ok || result.text.matches(r"^failed to get commit: .*: (No commit found for SHA|GET \S+: (40[49]|422) )")'
  - &head
    head: 'result.ok ? result.body.sha : ""'

  - &page {<<: *repo, method: get_comments, issue_number: "${{ args.issue_number }}", perPage: 100, page: "${{ state.thread.last_page }}"}
  - &pulls
    tool: list_pull_requests
    arguments:
      <<: *repo
      head: '${{ args.head.contains(":") ? args.head : args.owner + ":" + args.head }}'
      base: ${{ args.base }}
      state: all
      sort: created
      direction: desc
      perPage: 30
    ok: *definite
  # issue_write either creates or updates, and a contract makes all its reads. The one that is not needed asks for little.
  - &issues
    tool: list_issues
    arguments: {<<: *repo, orderBy: CREATED_AT, direction: DESC, perPage: '${{ args.method == "create" ? 30 : 1 }}'}
    ok: result.ok || args.method != "create" || result.text.contains("Could not resolve to a Repository")

  # A tool with no readback has no resource, so that doubt about one call holds up no other.
  - &rest
    <<: *change
    execute: *refused
  - &graphql
    <<: *change
    execute: *unmutated
  - &elsewhere
    recovery: {settles_within: 90s}
    execute: *refused

tools:
  # The state of a read is its own answer, so it costs no call. Reading a pull request's changes costs one, for the head
  # that they belong to. Its checks, reviews and comments bind nothing: they do not show a new head's changes.
  pull_request_read:
    canonical: *names
    resource: *pull-resource
    state:
      pull:
        tool: pull_request_read
        arguments: >-
          ${{ !(args.method in ["get_diff", "get_files", "get_commits"]) ? dyn(args)
          : dyn({"method": dyn("get"), "owner": dyn(args.owner), "repo": dyn(args.repo), "pullNumber": dyn(args.pullNumber)}) }}
        ok: result.ok && args.method in ["get", "get_diff", "get_files", "get_commits"]
        keep: *pull-facts
        on_unavailable: {}

  issue_read:
    canonical: *names
    resource: github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.issue_number }}
    state:
      issue:
        tool: issue_read
        arguments: ${{ args }}
        ok: result.ok && args.method == "get"
        keep: *issue-facts
        on_unavailable: {}

  get_file_contents:
    canonical: *names
    resource: >-
      ${{ cel.bind(ref, args.?sha.orValue("") != "" ? args.sha : args.?ref.orValue("") == "" ? "HEAD"
      : args.ref.matches("^(refs/)?heads/") ? args.ref.split("heads/", 2)[1] : args.ref,
      ["/tree/" + ref, "/blob/" + ref + path.within("/", "/" + args.?path.orValue(""))].map(r, "github:" + args.owner + "/" + args.repo + r)) }}
    state:
      file:
        tool: get_file_contents
        arguments: ${{ args }}
        ok: *found
        keep: {sha: *sha}
        on_unavailable: {}

  merge_pull_request:
    <<: *change
    approval: always
    resource: *pull-resource
    summary: "Merge ${{ args.owner }}/${{ args.repo }}#${{ args.pullNumber }} at ${{ state.pull.head }} into ${{ state.pull.base }}"
    state:
      pull:
        <<: *pull
        ok: *definite
        keep: {<<: *pull-facts, problem: *problem}
        bind: [head, base]
    require:
      - that: state.pull.state == "open"
        else: '${{ state.pull.problem != "" ? state.pull.problem : "the pull request is " + state.pull.state }}'
      - that: state.pull.head == "" || dyn(args).?expectedHeadSha.orValue("") in ["", state.pull.head]
        else: the head is ${{ state.pull.head }}, which is not expectedHeadSha
      - that: dyn(args).all(name, name in ["owner", "repo", "pullNumber", "commit_title", "commit_message", "merge_method", "expectedHeadSha"])
        else: this contract passes on only the arguments that it knows; add the new one to its execute and to this list
    review:
      title: ${{ state.pull.title }}
    execute:
      <<: *refused
      arguments:
        <<: *repo
        pullNumber: ${{ args.pullNumber }}
        commit_title: ${{ args.?commit_title }}
        commit_message: ${{ args.?commit_message }}
        merge_method: ${{ args.?merge_method }}
        # Up to v1.10.1 the server ignores this, and only the gate checks the head.
        expectedHeadSha: ${{ state.pull.head }}
    readback:
      <<: *pull
      absent: '!result.body.merged'
      applied: result.body.head.sha == state.pull.head && result.body.base.ref == state.pull.base

  create_pull_request:
    <<: *change
    resource: github:${{ args.owner }}/${{ args.repo }}/compare/${{ args.base }}...${{ args.head }}
    summary: "Open a pull request in ${{ args.owner }}/${{ args.repo }} from ${{ args.head }} into ${{ args.base }}: ${{ args.title }}"
    state:
      pulls:
        <<: *pulls
        keep:
          earlier: 'result.ok ? result.body.filter(p, (":" + args.head).endsWith(":" + p.head.ref)).map(p, p.number) : []'
          problem: *problem
    require:
      - that: state.pulls.problem == ""
        else: ${{ state.pulls.problem }}
    execute:
      # Reviewers are asked once the pull request is there.
      refused: >-
        !result.ok && result.text.matches(r"^(missing required parameter: |parameter \w+ (is not|could not)|failed to create pull request: (POST \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Invalid request|Draft pull requests are not supported))")
    readback:
      <<: *pulls
      absent: result.ok && !result.body.exists(p, (":" + args.head).endsWith(":" + p.head.ref) && !(p.number in state.pulls.earlier))
      applied: >-
        result.body.exists(p, answer.hasValue() ? p.html_url == answer.value().body.url
        : (":" + args.head).endsWith(":" + p.head.ref) && !(p.number in state.pulls.earlier) && p.title.trim() in cel.bind(t, args.title.trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]) &&
        sets.contains(p.?requested_reviewers.orValue([]).map(r, r.lowerAscii()), dyn(args).?reviewers.orValue([]).map(r, r.lowerAscii())))

  update_pull_request:
    <<: *change
    effect: reversible
    resource: *pull-resource
    summary: "Update ${{ args.owner }}/${{ args.repo }}#${{ args.pullNumber }}: ${{ state.pull.title }}"
    state:
      pull:
        <<: *pull
        ok: *definite
        keep:
          <<: *pull-facts
          problem: *problem
          reviewers: 'result.ok ? result.body.?requested_reviewers.orValue([]) : []'
          updated: 'result.ok ? result.body.updated_at : ""'
        bind: [title, body, state, base, draft]
    require:
      - that: state.pull.problem == ""
        else: ${{ state.pull.problem }}
      # A wrong name is a common error, and would come after the other changes had been made.
      - that: size(args.?reviewers.orValue([])) == 0 || dyn(args).all(name, name in ["owner", "repo", "pullNumber", "reviewers"])
        else: ask for reviewers in a call of their own, without other changes
    review:
      diff: >-
        ${{ diff(state.pull.title + "\n\n" + state.pull.body + "\n",
        args.?title.orValue(state.pull.title) + "\n\n" + args.?body.orValue(state.pull.body) + "\n") }}
    execute: *refused
    readback:
      <<: *pull
      absent: >-
        !answer.hasValue() && result.body.updated_at == state.pull.updated && result.body.title == state.pull.title &&
        result.body.?body.orValue("") == state.pull.body && (result.body.merged || result.body.state == state.pull.state) &&
        result.body.base.ref == state.pull.base && result.body.draft == state.pull.draft &&
        result.body.?requested_reviewers.orValue([]) == state.pull.reviewers
      # What the server does not show, such as a team that was asked, counts only on its own word.
      applied: >-
        [[args.?title, optional.of(result.body.title)], [args.?body, result.body.?body]].all(pair, !pair[0].hasValue() ||
        cel.bind(sent, pair[0].value(), pair[1].orValue("").trim() in cel.bind(t, sent.trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]) ||
        answer.hasValue() && sent.matches(r"[^\t\n -~]|[<&]|```"))) &&
        args.?state.orValue(result.body.state) == result.body.state && args.?base.orValue(result.body.base.ref) == result.body.base.ref &&
        args.?draft.orValue(result.body.draft) == result.body.draft && (answer.hasValue() || !has(args.maintainer_can_modify) &&
        sets.contains(result.body.?requested_reviewers.orValue([]).map(r, r.lowerAscii()), args.?reviewers.orValue([]).map(r, r.lowerAscii())))

  create_or_update_file:
    <<: *file
    summary: '${{ state.file.sha == "" ? "Create" : "Overwrite" }} ${{ args.path }} on ${{ args.branch }} of ${{ args.owner }}/${{ args.repo }}'
    require:
      # Else a file that the read had missed would be overwritten, and reviewed as a new one.
      - that: state.file.sha != "" || args.?sha.orValue("") == ""
        else: there is no file ${{ args.path }} on ${{ args.branch }}; to create it, leave out sha
    review:
      diff: ${{ diff(state.file.text, args.content) }}
    readback:
      <<: *contents
      # A list of three namesakes may have been cut short.
      absent: >-
        state.file.sha == "" ? result.text.matches(r"^(Failed to get file contents\. The path does not|failed to resolve git reference: .*GET \S+: 40[49] )|Note: the provided ref") &&
        !result.text.contains("default branch 'refs/heads/main' was used") ||
        result.text.startsWith("Resolved potential matches") && !result.text.contains(strings.quote(args.path)) &&
        (answer.hasValue() || size(result.text.split("matching files:")[1].split(",")) < 3)
        : result.ok && result.text.contains(state.file.sha) &&
        (answer.hasValue() ? answer.value().body.content.sha != state.file.sha : state.file.text != args.content)
      # A large file is shown by its SHA alone, and one that looks binary in base64.
      applied: >-
        result.ok && !result.text.contains("Note: the provided ref") &&
        (answer.hasValue() ? result.text.contains(answer.value().body.content.sha)
        : result.content[?1].?resource.?text == optional.of(args.content) ||
        result.content[?1].?resource.?blob == optional.of(base64.encode(bytes(args.content))))

  delete_file:
    <<: *file
    summary: Delete ${{ args.path }} on ${{ args.branch }} of ${{ args.owner }}/${{ args.repo }}
    require:
      - that: state.file.sha != ""
        else: there is no file ${{ args.path }} on ${{ args.branch }} of ${{ args.owner }}/${{ args.repo }}
    review:
      diff: ${{ diff(state.file.text, "") }}
    readback:
      <<: *contents
      absent: 'result.ok && !result.text.startsWith("Resolved potential matches") && result.text.contains(state.file.sha)'
      # A list of three namesakes may have been cut short.
      applied: >-
        result.ok ? result.text.startsWith("Resolved potential matches") && !result.text.contains(strings.quote(args.path)) &&
        (answer.hasValue() || size(result.text.split("matching files:")[1].split(",")) < 3)
        : result.text.startsWith("Failed to get file contents. The path does not")

  push_files:
    <<: *change
    effect: reversible
    resource: github:${{ args.owner }}/${{ args.repo }}/tree/${{ args.branch }}
    summary: >-
      Commit ${{ args.files.map(f, f.path).join(", ") }} to ${{ state.branch.head == "" ? "the new branch " : "" }}${{ args.branch }}
      of ${{ args.owner }}/${{ args.repo }}
    state:
      branch: {<<: *branch, keep: *head}
      source:
        <<: *branch
        arguments: {<<: *repo, sha: HEAD, perPage: 1}
        keep: {<<: *head, exists: result.ok}
        bind: [exists]
    execute:
      # It first makes a branch that is missing, and a first commit in an empty repository. Those stay if the rest fails.
      refused: >-
        !result.ok && (result.text.matches(r"^(missing required parameter: |parameter \w+ is not|files parameter must|failed to get branch reference: )") ||
        state.source.exists && result.text.matches(r"^failed to create branch from default: (failed to resolve default branch: |[a-z ]+: POST \S+: 4(0[0-79]|[12]\d|51) )") ||
        result.text.matches(r"^failed to initialize repository: (failed to get repository: |failed to create initial file: PUT \S+: 4(0[0-79]|[12]\d|51) )") ||
        state.branch.head != "" && result.text.matches(r"^(each file must |failed to (get base commit|create tree|create commit): |failed to update reference: (PATCH \S+: 4(0[0-79]|[12]\d|51) |GitHub (API|secondary) rate limit exceeded|GitHub API validation failed|Validation Failed|Reference (does not exist|update failed)|Update is not a fast forward|Repository rule violations found|Protected branch update failed|Changes must be made through a pull request|Required status check))"))
    readback:
      reads: {branch: *branch}
      tool: list_commits
      arguments: {<<: *repo, sha: '${{ reads.branch.ok ? reads.branch.body.sha : "" }}', perPage: 30}
      absent: >-
        reads.branch.ok ? reads.branch.body.sha == state.branch.head
        : state.branch.head == "" && reads.branch.text.matches(r": (No commit found for SHA|GET \S+: (40[49]|422) )")
      # Without an answer, ours is the commit with our message that comes right after the old head.
      applied: >-
        reads.branch.ok && (answer.hasValue() ? result.body.exists(c, c.sha == answer.value().body.object.sha)
        : cel.bind(parent, state.branch.head != "" ? state.branch.head : state.source.head, parent != "" &&
        cel.bind(line, result.body.map(c, c.sha).join(" "), result.body.exists(c, line.contains(c.sha + " " + parent) &&
        c.commit.message.trim() in cel.bind(t, args.message.trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")])))))

  create_branch:
    <<: *change
    effect: reversible
    resource: github:${{ args.owner }}/${{ args.repo }}/tree/${{ args.branch }}
    summary: Create the branch ${{ args.branch }} in ${{ args.owner }}/${{ args.repo }} from ${{ args.?from_branch.orValue("its default branch") }}
    state:
      branch: {<<: *branch, keep: *head}
      source:
        <<: *branch
        arguments:
          <<: *repo
          sha: '${{ args.?from_branch.orValue("") == "" ? "HEAD" : "heads/" + args.from_branch.replace("%", "%25").replace("#", "%23") }}'
          perPage: 1
        keep: {<<: *head, problem: *problem}
        bind: false # the tool takes a name, and no commit
    require:
      - that: state.branch.head == ""
        else: the branch ${{ args.branch }} exists already
      - that: state.source.problem == ""
        else: ${{ state.source.problem }}
    execute: *unmoved
    readback:
      <<: *branch
      absent: '!result.ok && result.text.matches(r": (No commit found for SHA|GET \S+: (404|422) )")'
      applied: 'result.ok && result.body.sha == (answer.hasValue() ? answer.value().body.object.sha : state.source.head)'

  # Its resource is not the issue's: a comment must not wait for an edit, nor stand in for having read one.
  add_issue_comment:
    <<: *change
    resource: github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.issue_number }}/comments
    summary: '${{ has(args.body) ? "Comment on" : "React to" }} ${{ args.owner }}/${{ args.repo }}#${{ args.issue_number }}'
    state:
      thread:
        tool: issue_read
        arguments: {<<: *repo, method: get, issue_number: "${{ args.issue_number }}"}
        ok: *definite
        keep:
          last_page: 'result.ok ? (result.body.?comments.orValue(0) - 1) / 100 + 1 : 1'
        bind: false
      comments:
        tool: issue_read
        arguments: *page
        ok: *definite
        pages: {items: 'result.ok ? result.body : []'}
        keep:
          newest: 'size(items) == 0 ? 0 : items[size(items) - 1].id'
          # These are bound, so one that comes while ours waits stops it, and is never taken for it.
          same: >-
            cel.bind(forms, cel.bind(t, args.?body.orValue("").trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]), items.filter(c, c.?body.orValue("").trim() in forms).map(c, c.id))
          problem: *problem
        bind: [same]
    require:
      - that: state.comments.problem == ""
        else: ${{ state.comments.problem }}
    execute: *uncommented
    readback:
      reads:
        next:
          tool: issue_read
          arguments: {<<: *page, page: "${{ state.thread.last_page + 1 }}"}
      tool: issue_read
      arguments: *page
      # Without an answer, the two pages must reach from before ours to the end.
      absent: >-
        answer.hasValue()
        ? has(args.body) && cel.bind(id, answer.value().body.?comment.orValue(answer.value().body).id,
        !(result.body + reads.next.body).exists(c, string(c.id) == id))
        : !has(dyn(args).reaction) && size(reads.next.body) < 100 &&
        (state.thread.last_page == 1 || result.body.exists(c, c.id <= state.comments.newest)) &&
        cel.bind(t, args.?body.orValue("").trim(), (result.body + reads.next.body).all(c, c.id <= state.comments.newest ||
        !t.matches(r"[^\t\n -~]|[<&]|```") && !(c.?body.orValue("").trim() in [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")])))
      # No tool lists reactions, so one counts only on the server's word.
      applied: >-
        result.ok && reads.next.ok && (answer.hasValue() || has(args.body) &&
        cel.bind(t, args.body.trim(), (result.body + reads.next.body).exists(c, c.id > state.comments.newest &&
        c.?body.orValue("").trim() in [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")])))

  issue_write:
    <<: *change
    resource: >-
      github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.method == "create"
      ? "new/" + args.?title.orValue("") : string(int(args.?issue_number.orValue(0.0))) }}
    summary: >-
      ${{ args.method == "create" ? "Open an issue in " + args.owner + "/" + args.repo + ": " + args.?title.orValue("")
      : "Update " + args.owner + "/" + args.repo + "#" + string(int(args.?issue_number.orValue(0.0))) + ": " + state.issue.title }}
    state:
      issue:
        tool: issue_read
        # The server turns down number 0 without asking GitHub.
        arguments: {<<: *repo, method: get, issue_number: '${{ args.method == "create" ? 0 : int(args.?issue_number.orValue(0.0)) }}'}
        ok: *definite
        keep:
          <<: *issue-facts
          problem: 'result.ok || args.method == "create" ? "" : result.text'
          version: '!result.ok ? [] : ["updated_at", "title", "body", "state", "state_reason", "labels", "assignees", "milestone", "issue_type", "field_values"].map(f, result.body[?f].orValue(""))'
        bind: [title, body, state, labels, assignees]
      issues:
        <<: *issues
        keep:
          newest: 'result.ok ? result.body.issues[?0].?number.orValue(0) : 0'
          # These are bound, so one that is opened while ours waits stops it, and is never taken for it.
          same: >-
            !result.ok || args.method != "create" ? []
            : cel.bind(forms, cel.bind(t, args.?title.orValue("").trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]), result.body.issues.filter(i, i.title.trim() in forms).map(i, i.number))
          problem: 'result.ok || args.method != "create" ? "" : result.text'
        bind: [same]
    require:
      - that: state.issue.problem + state.issues.problem == ""
        else: ${{ state.issue.problem + state.issues.problem }}
    review:
      diff: >-
        ${{ diff(args.method == "create" ? "" : state.issue.title + "\n\n" + state.issue.body + "\n",
        (args.?title.orValue("") == "" ? state.issue.title : args.title) + "\n\n" + (args.?body.orValue("") == "" ? state.issue.body : args.body) + "\n") }}
    execute: *refused
    readback:
      reads: {issues: *issues}
      tool: issue_read
      arguments:
        <<: *repo
        method: get
        issue_number: >-
          ${{ args.method != "create" ? dyn(args.issue_number)
          : answer.hasValue() ? dyn(int(answer.value().body.url.split("/issues/").filter(part, part.matches("^[0-9]+$"))[0]))
          : cel.bind(forms, cel.bind(t, args.?title.orValue("").trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]),
          reads.issues.body.issues.filter(i, i.number > state.issues.newest && i.title.trim() in forms)[?0].?number.orValue(0)) }}
      ok: result.ok || result.text.startsWith("missing required parameter")
      absent: >-
        !answer.hasValue() && (args.method == "create"
        ? result.text.startsWith("missing required parameter") &&
        (size(reads.issues.body.issues) < 30 || reads.issues.body.issues.exists(i, i.number <= state.issues.newest)) &&
        (!args.?title.orValue("").matches(r"[^\t\n -~]|[<&]|```") || reads.issues.body.issues.all(i, i.number <= state.issues.newest))
        : result.ok && state.issue.version == ["updated_at", "title", "body", "state", "state_reason", "labels", "assignees", "milestone", "issue_type", "field_values"].map(f, result.body[?f].orValue("")))
      # An empty title or body leaves the old one. GitHub drops the labels and assignees of someone who cannot push, and
      # may add its own to a new issue, so these count only in an update.
      applied: >-
        result.ok && [[args.?title, optional.of(result.body.title)], [args.?body, result.body.?body]].all(pair,
        cel.bind(sent, pair[0].orValue(""), sent == "" || pair[1].orValue("").trim() in cel.bind(t, sent.trim(), [t, t.replace("&", "&amp;").replace("'", "&#39;").replace("\"", "&#34;").replace("<", "&lt;").replace(">", "&gt;")]) ||
        answer.hasValue() && sent.matches(r"[^\t\n -~]|[<&]|```"))) &&
        (args.method == "create" || args.?state.orValue(result.body.state) == result.body.state &&
        (answer.hasValue() || result.body.state == "open" || dyn(args).?state_reason.orValue("") in ["", result.body.?state_reason.orValue("")]) &&
        [[args.?labels, result.body.?labels], [args.?assignees, result.body.?assignees]].all(pair, !pair[0].hasValue() ||
        sets.equivalent(pair[0].value().map(name, name.lowerAscii()), pair[1].orValue([]).map(name, name.lowerAscii()))) &&
        (answer.hasValue() || !dyn(args).exists(name, name in ["milestone", "type", "issue_fields", "duplicate_of"])))

  add_reply_to_pull_request_comment:
    <<: *change
    execute: *uncommented

  actions_run_trigger: *rest
  add_issue_comment_reaction: *rest
  add_issue_reaction: *rest
  add_pull_request_review_comment_reaction: *rest
  add_sub_issue: *rest
  create_issue: *rest
  fork_repository: *rest
  issue_dependency_write: *rest
  manage_repository_notification_subscription: *rest
  mark_all_notifications_read: *rest
  remove_sub_issue: *rest
  reprioritize_sub_issue: *rest
  request_copilot_review: *rest
  request_pull_request_reviewers: *rest
  star_repository: *rest
  sub_issue_write: *rest
  unstar_repository: *rest
  update_issue_assignees: *rest
  update_issue_body: *rest
  update_issue_labels: *rest
  update_issue_milestone: *rest
  update_issue_state: *rest
  update_issue_title: *rest
  update_issue_type: *rest
  update_pull_request_body: *rest
  update_pull_request_branch: *rest
  update_pull_request_state: *rest
  update_pull_request_title: *rest

  add_comment_to_pending_review: *graphql
  add_pull_request_review_comment: *graphql
  assign_copilot_to_issue: *graphql
  create_pull_request_review: *graphql
  delete_pending_pull_request_review: *graphql
  discussion_comment_write: *graphql
  label_write: *graphql
  pull_request_review_write: *graphql
  set_issue_fields: *graphql
  submit_pending_pull_request_review: *graphql
  update_pull_request_draft_state: *graphql

  create_gist: *elsewhere
  create_repository: *elsewhere
  dismiss_notification: *elsewhere
  manage_notification_subscription: *elsewhere
  update_gist: *elsewhere
  resolve_review_thread: {<<: *elsewhere, execute: *unmutated}
  unresolve_review_thread: {<<: *elsewhere, execute: *unmutated}
