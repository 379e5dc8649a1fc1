# Gitea: issues, comments, pull requests, and a merge that is pinned to what a person reviewed.
#
# Gitea takes no idempotency key. So each text that is created ends with a hidden marker that holds the intent's key,
# and is found again in a listing: by this account, with that marker as its last. Search is never used, since it lags.
version: 1

connectors:
  gitea:
    http:
      url: https://gitea.example.com/api/v1
      headers:
        Authorization: token ${{ env.GITEA_TOKEN }}

actions:
  gitea.repository.get:
    description: Read a repository's default branch and settings.
    effect: read
    input:
      required: [owner, repo]
      properties: &names
        owner: {type: string, pattern: '^[A-Za-z0-9_][A-Za-z0-9_.-]*$', maxLength: 100, description: The user or organisation.}
        repo: {type: string, pattern: '^[A-Za-z0-9_.-]+$', maxLength: 100, description: The repository's name.}
    canonical: &lower
      owner: args.owner.lowerAscii()
      repo: args.repo.lowerAscii()
    resource: gitea:${{ args.owner }}/${{ args.repo }}/repository
    execute: &get-repository
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}
    returns:
      name: ${{ result.body.full_name }}
      description: ${{ result.body.description }}
      default_branch: ${{ result.body.default_branch }}
      private: ${{ result.body.private }}
      archived: ${{ result.body.archived }}
      url: ${{ result.body.html_url }}

  gitea.branch.get:
    description: Read the commit that a branch is at.
    effect: read
    input:
      required: [owner, repo, branch]
      properties:
        <<: *names
        branch: &branch {type: string, pattern: '^[^\s~^:?*\[\\.-](\.?[^\s~^:?*\[\\.])*$', maxLength: 255}
    canonical: *lower
    resource: gitea:${{ args.owner }}/${{ args.repo }}/branches/${{ args.branch }}
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/branches/${{ args.branch.split("/") }}
    returns:
      sha: ${{ result.body.commit.id }}
      message: ${{ result.body.commit.message }}
      protected: ${{ result.body.protected }}

  gitea.file.get:
    description: Read a file, or list a directory.
    effect: read
    input:
      required: [owner, repo]
      properties:
        <<: *names
        path: {type: string, default: "", maxLength: 700, description: 'From the root, which is the default.'}
        ref: {type: string, minLength: 1, maxLength: 255, description: 'A branch, tag or commit. By default, the default branch.'}
        encoding: {type: string, enum: [text, base64], default: text, description: A file that is not UTF-8 needs base64.}
    canonical:
      <<: *lower
      path: path.within("/", "/" + args.path).substring(1)
    resource: gitea:${{ args.owner }}/${{ args.repo }}/files/${{ args.path }}
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/${{ ["contents"] + args.path.split("/").filter(part, part != "") }}
      query:
        ref: ${{ args.?ref }}
    returns: >-
      ${{ type(result.body) == list
      ? dyn({"type": dyn("dir"), "entries": dyn(result.body.map(it, {"path": it.path, "type": it.type, "size": it.size}))})
      : dyn({"type": result.body.type, "sha": result.body.sha, "size": result.body.size,
      "content": result.body.content == null || args.encoding == "base64" ? result.body.content : dyn(string(base64.decode(result.body.content)))}) }}

  gitea.status.list:
    description: List a commit's statuses, 30 to a page.
    effect: read
    input:
      required: [owner, repo, sha]
      properties:
        <<: *names
        sha: &sha {type: string, pattern: '^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$', description: A commit's whole id.}
        page: &page {type: integer, minimum: 1, maximum: 100000, default: 1}
    canonical: &lower-sha
      <<: *lower
      sha: args.sha.lowerAscii()
    resource: gitea:${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}/status
      query: &paged {limit: 30, page: "${{ args.page }}"}
    returns:
      statuses: >-
        ${{ result.body.statuses == null ? [] : result.body.statuses.map(it,
        {"context": it.context, "state": it.status, "description": it.description, "url": it.target_url}) }}
      next_page: &next-by-count '${{ int(result.headers["x-total-count"]) > args.page * 30 ? optional.of(args.page + 1) : optional.none() }}'

  gitea.issue.list:
    description: List issues, newest first, 30 to a page.
    effect: read
    input: &listing
      required: [owner, repo]
      properties:
        <<: *names
        state: {type: string, enum: [open, closed, all], default: open}
        page: *page
    canonical: *lower
    resource: gitea:${{ args.owner }}/${{ args.repo }}/issues
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues
      query: {<<: *paged, type: issues, state: "${{ args.state }}"}
    returns:
      issues: >-
        ${{ result.body.map(it, {"number": it.number, "title": it.title, "state": it.state, "author": it.user.login,
        "comments": it.comments, "updated_at": it.updated_at}) }}
      next_page: &next-page '${{ "next" in result.links ? optional.of(args.page + 1) : optional.none() }}'

  gitea.issue.get:
    description: Read an issue.
    effect: read
    input: &numbered
      required: [owner, repo, number]
      properties: &number
        <<: *names
        number: {type: integer, minimum: 1, maximum: 2147483647, description: That of the issue or pull request.}
    canonical: *lower
    resource: &issue-resource gitea:${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
    state:
      issue: &issue
        connector: gitea
        get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
        # What is missing or renamed is a fact, and no outage.
        ok: &definite result.ok || result.status in [301, 307, 404]
        keep: &issue-facts
          kind: '!result.ok ? "missing" : result.body.pull_request == null ? "issue" : "pull request"'
          title: &title 'result.ok ? result.body.title : ""'
          body: &body 'result.ok ? result.body.body : ""'
          state: 'result.ok ? result.body.state : "missing"'
          locked: result.ok && result.body.is_locked
          updated_at: &updated-at 'result.ok ? result.body.updated_at : ""'
          closed_at: &closed-at 'result.ok ? result.body.closed_at : null'
        bind: [kind, title, body, state, locked]
    require:
      - &issue-exists
        that: state.issue.kind != "missing"
        else: "there is no ${{ args.owner }}/${{ args.repo }}#${{ args.number }} that this token can see"
    execute: &get-issue
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
    returns:
      number: ${{ result.body.number }}
      kind: ${{ state.issue.kind }}
      title: ${{ result.body.title }}
      body: ${{ result.body.body }}
      state: ${{ result.body.state }}
      locked: ${{ result.body.is_locked }}
      author: ${{ result.body.user.login }}
      labels: ${{ result.body.labels.map(it, it.name) }}
      comments: ${{ result.body.comments }}
      updated_at: ${{ result.body.updated_at }}
      url: ${{ result.body.html_url }}

  gitea.issue.create:
    description: Open an issue.
    effect: reversible
    input:
      required: [owner, repo, title]
      properties:
        <<: *names
        title: &title-input {type: string, pattern: '^[^\r\n]+$', maxLength: 255}
        body: &body-input {type: string, default: "", maxLength: 65000, description: Markdown.}
    canonical:
      <<: *lower
      title: args.title.trim()
    resource: gitea:${{ args.owner }}/${{ args.repo }}/issues/new
    identity: ["${{ args.owner }}", "${{ args.repo }}", "${{ args.title }}"]
    repeat_after: 1h
    summary: "Open an issue in ${{ args.owner }}/${{ args.repo }}: ${{ args.title }}"
    state:
      account: &account
        connector: gitea
        get: /user
        keep: [id, login]
      repository: &repository
        <<: *get-repository
        ok: *definite
        keep: &repository-facts
          id: 'result.ok ? result.body.id : 0'
          private: result.ok && result.body.private
          archived: result.ok && result.body.archived
      # Whatever is sent from now on has a higher number than this.
      newest: &newest
        connector: gitea
        get: /repos/${{ args.owner }}/${{ args.repo }}/issues
        query: {type: issues, state: all, limit: 1}
        ok: *definite
        keep:
          number: 'result.ok && size(result.body) > 0 ? result.body[0].number : 0'
          enabled: result.ok
        bind: [enabled]
    require:
      - &repository-exists
        that: state.repository.id != 0
        else: there is no repository ${{ args.owner }}/${{ args.repo }} that this token can see
      - &not-archived
        that: "!state.repository.archived"
        else: ${{ args.owner }}/${{ args.repo }} is archived
      - that: state.newest.enabled || state.repository.id == 0
        else: ${{ args.owner }}/${{ args.repo }} takes no issues
    execute:
      <<: &change
        connector: gitea
        busy: result.status == 429
        refused: result.status in [400, 401, 403, 404, 409, 412, 413, 422, 423]
      post: /repos/${{ args.owner }}/${{ args.repo }}/issues
      json:
        title: ${{ args.title }}
        body: &marked "${{ args.body }}\n\n<!-- doorsill:${{ intent.key }} -->"
    readback:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues
      query:
        type: issues
        state: all
        created_by: ${{ state.account.login }}
        limit: 20
        page: ${{ cursor }}
      # Links hold Gitea's public address, which need not be the connector's. So pages are counted.
      # After lost history, a forgotten send is older than the state. So without an answer or a match, the search
      # goes on to intent.created_at, less five minutes for Gitea's clock.
      pages: &back-to-send
        items: result.body
        cursor: >-
          "next" in result.links && cel.bind(oldest, result.body[size(result.body) - 1], oldest.number > state.newest.number ||
          !answer.hasValue() && timestamp(oldest.created_at) >= intent.created_at - duration("5m") &&
          !result.body.exists(it, it.user.id == state.account.id && it.body.endsWith("\n<!-- doorsill:" + intent.key + " -->")))
          ? dyn(cursor.orValue(1) + 1) : null
        max: 100
      find: &ours >-
        answer.hasValue() ? item.id == answer.value().body.id
        : item.user.id == state.account.id && cel.bind(parts, ("\n" + item.body).split("\n<!-- doorsill:"),
        size(parts) > 1 && parts[size(parts) - 1].startsWith(intent.key + " -->"))
      # A new text of this account's that has no marker may be ours, edited.
      absent: &not-created >-
        found == null && (answer.hasValue() ||
        !items.exists(it, it.number > state.newest.number && it.user.id == state.account.id && !it.body.contains("<!-- doorsill:")))
    returns:
      number: ${{ found.number }}
      url: ${{ found.html_url }}
    compensate:
      action: gitea.issue.close
      args: &created {owner: "${{ args.owner }}", repo: "${{ args.repo }}", number: "${{ result.number }}"}
      reads:
        issue:
          connector: gitea
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ result.number }}
        # For each close and reopen, whether it was this account's.
        turns: &turns
          connector: gitea
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ result.number }}/timeline
          query: {limit: 50, page: "${{ cursor.orValue(1) }}"}
          pages:
            items: 'result.body == null ? [] : result.body.filter(it, it.type in ["close", "reopen"]).map(it, it.user.id == state.account.id)'
            cursor: &until-empty 'result.body == null || size(result.body) == 0 ? null : dyn(cursor.orValue(1) + 1)'
            max: 100
      if: >-
        reads.issue.body.title == args.title && reads.turns.items.all(ours, ours) &&
        reads.issue.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: &settles {settles_within: 2m}

  gitea.issue.close: &close-issue
    description: Close an issue.
    effect: reversible
    input: *numbered
    canonical: *lower
    resource: *issue-resource
    summary: "Close ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.issue.title }}"
    state:
      account: &acting-account {<<: *account, bind: false}
      issue: *issue
    require:
      - &is-issue
        that: state.issue.kind != "pull request"
        else: "${{ args.owner }}/${{ args.repo }}#${{ args.number }} is a pull request"
      - that: state.issue.state == "open"
        else: &issue-state "${{ args.owner }}/${{ args.repo }}#${{ args.number }} is ${{ state.issue.state }}"
    execute: &patch-issue
      <<: *change
      patch: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
      json: {state: closed}
    # Gitea also accepts the request if someone else closed it first. Only the timeline says who did.
    readback:
      reads:
        events: &events
          connector: gitea
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/timeline
          query: {since: "${{ state.issue.updated_at }}", limit: 50, page: "${{ cursor.orValue(1) }}"}
          # It has no links, and its pages may be short, so it is read up to an empty page.
          pages:
            items: 'result.body == null ? [] : result.body.filter(it, it.type in ["close", "reopen"])'
            cursor: *until-empty
            max: 100
      <<: *get-issue
      # Until the timeline agrees with the state, nothing is known.
      ok: &events-agree >-
        result.ok && size(reads.events.items) > 0 &&
        (reads.events.items[size(reads.events.items) - 1].type == "close") == (result.body.state == "closed")
      absent: result.body.state == state.issue.state && result.body.updated_at == state.issue.updated_at
      applied: >-
        result.body.state != state.issue.state && size(reads.events.items) > 0 &&
        cel.bind(last, reads.events.items[size(reads.events.items) - 1],
        last.user.id == state.account.id && (last.type == "close") == (result.body.state == "closed"))
    returns: &new-state
      number: ${{ result.body.number }}
      state: ${{ result.body.state }}
      closed_at: ${{ result.body.closed_at }}
    compensate:
      action: gitea.issue.reopen
      args: *created
      reads: {turns: *turns}
      if: &issue-untouched >-
        current.issue.closed_at == result.closed_at && reads.turns.items[size(reads.turns.items) - 1] &&
        current.issue.title == state.issue.title && current.issue.body == state.issue.body
    recovery: *settles

  gitea.issue.reopen:
    <<: *close-issue
    description: Open a closed issue again.
    summary: "Reopen ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.issue.title }}"
    require:
      - *is-issue
      - {that: state.issue.state == "closed", else: *issue-state}
    execute: {<<: *patch-issue, json: {state: open}}
    compensate: {action: gitea.issue.close, args: *created, reads: {turns: *turns}, if: *issue-untouched}

  gitea.comment.list:
    description: List the comments on an issue or pull request, oldest first.
    effect: read
    input:
      required: [owner, repo, number]
      properties:
        <<: *number
        since: {type: string, format: date-time, description: Only those written or edited from this time on.}
    canonical: *lower
    resource: *issue-resource
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      query:
        since: ${{ args.?since }}
    returns:
      comments: '${{ result.body.map(it, {"id": it.id, "author": it.user.login, "body": it.body, "updated_at": it.updated_at}) }}'

  gitea.comment.create:
    description: Comment on an issue or pull request.
    effect: reversible
    input:
      required: [owner, repo, number, body]
      properties:
        <<: *number
        body: {type: string, pattern: '\S', maxLength: 65000, description: Markdown.}
    canonical: *lower
    resource: *issue-resource
    identity: ["${{ args.owner }}", "${{ args.repo }}", "${{ args.number }}", "${{ args.body }}"]
    repeat_after: 10m
    summary: "Comment on ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.issue.title }}"
    state:
      account: *account
      repository: *repository
      issue:
        <<: *issue
        keep:
          <<: *issue-facts
          comments: 'result.ok ? result.body.comments : 0'
    require: [*issue-exists, *not-archived]
    execute:
      <<: *change
      post: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      json: {body: *marked}
    readback:
      reads: {issue: *get-issue}
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      # This listing has no pages. Without an answer it also goes back to intent.created_at, as for an issue.
      query:
        since: >-
          ${{ cel.bind(changed, timestamp(state.issue.updated_at) - duration("1m"),
          cel.bind(proposed, timestamp(int(intent.created_at)) - duration("5m"),
          answer.hasValue() || changed < proposed ? changed : proposed)) }}
      pages: {items: result.body}
      find: *ours
      # An issue that changed without a new comment may have had ours, and lost it. One without a marker may be ours, edited.
      absent: >-
        found == null && (answer.hasValue() ||
        cel.bind(added, items.filter(it, timestamp(it.created_at) >= timestamp(state.issue.updated_at)),
        reads.issue.body.updated_at == state.issue.updated_at && reads.issue.body.comments == state.issue.comments ||
        reads.issue.body.comments > state.issue.comments &&
        !added.exists(it, it.user.id == state.account.id && !it.body.contains("<!-- doorsill:"))))
    returns:
      id: ${{ found.id }}
      url: ${{ found.html_url }}
    compensate:
      action: gitea.comment.delete
      args: {<<: *created, number: "${{ args.number }}", id: "${{ result.id }}"}
      reads:
        comment:
          connector: gitea
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/comments/${{ result.id }}
      if: >-
        reads.comment.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: *settles

  gitea.comment.delete:
    description: Delete one of this account's own comments.
    effect: irreversible
    input:
      required: [owner, repo, number, id]
      properties:
        <<: *number
        id: {type: integer, minimum: 1, description: That of the comment.}
    canonical: *lower
    resource: *issue-resource
    summary: "Delete comment ${{ args.id }} on ${{ args.owner }}/${{ args.repo }}#${{ args.number }}"
    state:
      account: *account
      comment:
        connector: gitea
        get: &comment /repos/${{ args.owner }}/${{ args.repo }}/issues/comments/${{ args.id }}
        ok: *definite
        # A review or an event has an id among the comments, and answers 204.
        keep:
          here: result.status == 200 && (result.body.issue_url + result.body.pull_request_url).endsWith("/" + string(args.number))
          ours: result.status == 200 && result.body.user.id == state.account.id
          body: 'result.status == 200 ? result.body.body : ""'
          created_at: 'result.status == 200 ? result.body.created_at : "1970-01-01T00:00:00Z"'
    require:
      - that: state.comment.here
        else: "there is no comment ${{ args.id }} on ${{ args.owner }}/${{ args.repo }}#${{ args.number }}"
      - that: state.comment.ours || !state.comment.here
        else: comment ${{ args.id }} is another account's
    execute: {<<: *change, delete: *comment}
    readback:
      # A proxy answers 404 too, and so does a repository that the token has lost sight of. So the thread is read afterwards.
      reads:
        comment:
          connector: gitea
          get: *comment
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      query:
        since: ${{ timestamp(state.comment.created_at) - duration("1m") }}
      absent: reads.comment.ok
      applied: reads.comment.status == 404 && type(reads.comment.body) == map && result.ok && !result.body.exists(it, it.id == args.id)
    returns:
      id: ${{ args.id }}
    recovery: *settles

  gitea.pull.list:
    description: List pull requests, newest first, 30 to a page.
    effect: read
    input: *listing
    canonical: *lower
    resource: gitea:${{ args.owner }}/${{ args.repo }}/pulls
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls
      query: {<<: *paged, state: "${{ args.state }}"}
    returns:
      pulls: >-
        ${{ result.body.map(it, {"number": it.number, "title": it.title, "state": it.merged ? dyn("merged") : it.state,
        "author": it.user.login, "head": it.head.label, "base": it.base.ref, "draft": it.draft, "updated_at": it.updated_at}) }}
      next_page: *next-page

  gitea.pull.get:
    description: Read a pull request, with the sha and base that a merge needs.
    effect: read
    input: *numbered
    canonical: *lower
    resource: &pull-resource gitea:${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}
    state:
      pull: &pull
        connector: gitea
        get: &pull-path /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}
        ok: *definite
        keep: &pull-facts
          title: *title
          body: *body
          state: '!result.ok ? "missing" : result.body.merged ? "merged" : result.body.state'
          sha: 'result.ok ? result.body.head.sha : ""'
          base: 'result.ok ? result.body.base.ref : ""'
          updated_at: *updated-at
          closed_at: *closed-at
        bind: [title, body, state, sha, base]
    require:
      - that: state.pull.state != "missing"
        else: "there is no pull request ${{ args.owner }}/${{ args.repo }}#${{ args.number }} that this token can see"
    execute: &get-pull {connector: gitea, get: *pull-path}
    returns:
      number: ${{ result.body.number }}
      title: ${{ result.body.title }}
      body: ${{ result.body.body }}
      state: ${{ state.pull.state }}
      author: ${{ result.body.user.login }}
      head: ${{ result.body.head.label }}
      sha: ${{ result.body.head.sha }}
      base: ${{ result.body.base.ref }}
      draft: ${{ result.body.draft }}
      mergeable: ${{ result.body.mergeable }}
      labels: ${{ result.body.labels.map(it, it.name) }}
      updated_at: ${{ result.body.updated_at }}
      url: ${{ result.body.html_url }}

  gitea.pull.diff:
    description: Read a pull request's changes, as a unified diff.
    effect: read
    input: *numbered
    canonical: *lower
    resource: *pull-resource
    execute: &get-diff
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}.diff
    returns:
      diff: '${{ result.body == null ? "" : result.body }}'

  gitea.review.list:
    description: List a pull request's reviews, oldest first, 30 to a page.
    effect: read
    input:
      required: [owner, repo, number]
      properties: {<<: *number, page: *page}
    canonical: *lower
    resource: *pull-resource
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/reviews
      query: *paged
    returns:
      reviews: >-
        ${{ result.body.map(it, {"id": it.id, "author": it.user == null ? dyn("") : it.user.login,
        "state": it.dismissed ? dyn("DISMISSED") : it.state, "body": it.body, "sha": it.commit_id}) }}
      next_page: *next-by-count

  gitea.review.comments:
    description: List what one review says of particular lines.
    effect: read
    input:
      required: [owner, repo, number, id]
      properties:
        <<: *number
        id: {type: integer, minimum: 1, description: That of the review.}
    canonical: *lower
    resource: *pull-resource
    execute:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/reviews/${{ args.id }}/comments
    returns:
      comments: '${{ result.body.map(it, {"path": it.path, "hunk": it.diff_hunk, "body": it.body}) }}'

  gitea.pull.create:
    description: Open a pull request from a branch that has been pushed.
    effect: reversible
    input:
      required: [owner, repo, head, base, title]
      properties:
        <<: *names
        head:
          type: string
          pattern: '^([A-Za-z0-9_][A-Za-z0-9_.-]*:)?[^\s~^:?*\[\\.-](\.?[^\s~^:?*\[\\.])*$'
          maxLength: 255
          description: The branch with the changes, or owner:branch for one in a fork.
        base: &base {<<: *branch, description: The branch to merge into.}
        title: *title-input
        body: *body-input
        sha: {<<: *sha, description: The commit that the head must be at.}
    canonical:
      <<: *lower-sha
      title: args.title.trim()
      head: >-
        cel.bind(parts, args.head.split(":"), size(parts) == 1 ? args.head
        : parts[0].lowerAscii() == args.owner.lowerAscii() ? parts[1] : parts[0].lowerAscii() + ":" + parts[1])
    resource: gitea:${{ args.owner }}/${{ args.repo }}/pulls/new/${{ args.head }}
    summary: "Open a pull request from ${{ args.head }} to ${{ args.base }} in ${{ args.owner }}/${{ args.repo }}: ${{ args.title }}"
    state:
      account: *account
      repository: *repository
      newest:
        <<: *newest
        get: /repos/${{ args.owner }}/${{ args.repo }}/pulls
        query: {state: all, limit: 1}
      # Gitea finds a fork by its owner alone. It is read here under the repository's own name.
      source:
        connector: gitea
        get: '/repos/${{ args.head.contains(":") ? args.head.split(":")[0] : args.owner }}/${{ args.repo }}'
        ok: *definite
        keep:
          fork: args.head.contains(":")
          related: result.ok && (result.body.id == state.repository.id || result.body.fork && result.body.parent.id == state.repository.id)
      head:
        connector: gitea
        get: >-
          /repos/${{ state.source.fork ? args.head.split(":")[0] : args.owner }}/${{ args.repo }}/branches/${{
          args.head.substring(args.head.indexOf(":") + 1).split("/") }}
        ok: *definite
        keep:
          sha: 'result.ok && state.source.related ? result.body.commit.id : ""'
      # Gitea cannot compare with a fork. Then this only shows that the base exists.
      changes:
        connector: gitea
        get: '/repos/${{ args.owner }}/${{ args.repo }}/compare/${{ args.base + "..." + (state.source.fork || state.head.sha == "" ? args.base : state.head.sha) }}'
        query: {verification: false, files: false}
        ok: *definite
        keep:
          exists: result.ok && state.head.sha != ""
          commits: 'result.ok ? result.body.commits.map(it, it.sha.substring(0, 10) + " " + it.commit.message.split("\n")[0]) : []'
        bind: [exists]
    require:
      - *repository-exists
      - *not-archived
      - that: state.newest.enabled || state.repository.id == 0
        else: ${{ args.owner }}/${{ args.repo }} takes no pull requests
      - that: state.changes.exists || state.repository.id == 0
        else: the branch ${{ args.head }} or ${{ args.base }} does not exist
      - that: size(state.changes.commits) > 0 || state.source.fork || !state.changes.exists
        else: ${{ args.head }} has no commit that ${{ args.base }} lacks
      - that: state.head.sha in ["", args.?sha.orValue(state.head.sha)]
        else: ${{ args.head }} is at ${{ state.head.sha }}
    execute:
      <<: *change
      post: /repos/${{ args.owner }}/${{ args.repo }}/pulls
      json:
        head: ${{ args.head }}
        base: ${{ args.base }}
        title: ${{ args.title }}
        body: *marked
    readback:
      connector: gitea
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls
      query:
        state: all
        poster: ${{ state.account.login }}
        limit: 20
        page: ${{ cursor }}
      pages: *back-to-send
      find: *ours
      absent: *not-created
      applied: "!has(args.sha) || args.sha == answer.?body.orValue(found).head.sha"
    returns:
      number: ${{ found.number }}
      sha: ${{ found.head.sha }}
      url: ${{ found.html_url }}
    compensate:
      action: gitea.pull.close
      args: *created
      reads:
        pull:
          connector: gitea
          get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ result.number }}
        turns: *turns
      if: >-
        reads.pull.body.title == args.title && reads.turns.items.all(ours, ours) &&
        reads.pull.body.head.sha == result.sha && reads.pull.body.base.ref == args.base &&
        reads.pull.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: *settles

  gitea.pull.close: &close-pull
    description: Close a pull request without merging it.
    effect: reversible
    input: *numbered
    canonical: *lower
    resource: *pull-resource
    summary: "Close the pull request ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.pull.title }}"
    state: {account: *acting-account, pull: *pull}
    require:
      - &pull-is-open
        that: state.pull.state == "open"
        else: &pull-state "the pull request ${{ args.owner }}/${{ args.repo }}#${{ args.number }} is ${{ state.pull.state }}"
    execute: {<<: *change, patch: *pull-path, json: {state: closed}}
    readback:
      reads:
        events:
          <<: *events
          query: {since: "${{ state.pull.updated_at }}", limit: 50, page: "${{ cursor.orValue(1) }}"}
      <<: *get-pull
      ok: *events-agree
      absent: result.body.state == state.pull.state && result.body.updated_at == state.pull.updated_at
      applied: >-
        result.body.state != state.pull.state && !result.body.merged && size(reads.events.items) > 0 &&
        cel.bind(last, reads.events.items[size(reads.events.items) - 1],
        last.user.id == state.account.id && (last.type == "close") == (result.body.state == "closed"))
    returns: *new-state
    compensate:
      action: gitea.pull.reopen
      args: *created
      reads: {turns: *turns}
      if: &pull-untouched >-
        current.pull.closed_at == result.closed_at && reads.turns.items[size(reads.turns.items) - 1] &&
        current.pull.title == state.pull.title && current.pull.body == state.pull.body &&
        current.pull.sha == state.pull.sha && current.pull.base == state.pull.base
    recovery: *settles

  gitea.pull.reopen:
    <<: *close-pull
    description: Open a closed pull request again.
    summary: "Reopen the pull request ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.pull.title }}"
    require:
      - {that: state.pull.state == "closed", else: *pull-state}
    execute: {<<: *change, patch: *pull-path, json: {state: open}}
    compensate: {action: gitea.pull.close, args: *created, reads: {turns: *turns}, if: *pull-untouched}

  gitea.pull.merge:
    description: Merge a pull request at exactly this commit. A person must approve.
    effect: irreversible
    approval: always
    input:
      required: [owner, repo, number, sha, base]
      properties:
        <<: *number
        sha: {<<: *sha, description: The commit that the pull request's head must be at.}
        base: *base
        method: {type: string, enum: [merge, squash, rebase, rebase-merge, fast-forward-only], default: merge}
    canonical: *lower-sha
    # Merges into one branch take turns.
    resource: [*pull-resource, "gitea:${{ args.owner }}/${{ args.repo }}/branches/${{ args.base }}"]
    summary: >-
      Merge ${{ args.owner }}/${{ args.repo }}#${{ args.number }} at ${{ args.sha.substring(0, 10) }} into
      ${{ args.base }} (${{ args.method }})${{ state.pull.mergeable ? "" : ", which has conflicts or is still being checked for them" }}:
      ${{ state.pull.title }}
    state:
      account: *acting-account
      repository:
        <<: *repository
        keep:
          <<: *repository-facts
          allows_method: >-
            !result.ok || {"merge": result.body.allow_merge_commits, "squash": result.body.allow_squash_merge,
            "rebase": result.body.allow_rebase, "rebase-merge": result.body.allow_rebase_explicit,
            "fast-forward-only": result.body.allow_fast_forward_only_merge}[args.method]
      pull:
        <<: *pull
        keep:
          <<: *pull-facts
          author: 'result.ok ? result.body.user.login : ""'
          base_sha: 'result.ok ? result.body.base.sha : ""'
          draft: result.ok && result.body.draft
          mergeable: result.ok && result.body.mergeable
        bind: [title, body, state, sha, base, base_sha, draft]
      # The diff is made from this ref, which follows a push a little later.
      ref:
        connector: gitea
        get: &ref-path /repos/${{ args.owner }}/${{ args.repo }}/git/refs/pull/${{ args.number }}/head
        ok: *definite
        keep:
          current: result.ok && result.body[0].object.sha == state.pull.sha
      # No call gives the diff of two named commits. So it is read after the ref, and is itself bound.
      changes:
        <<: *get-diff
        ok: *definite
        keep:
          diff: 'state.ref.current && result.ok && result.body != null ? result.body : ""'
      checks:
        connector: gitea
        get: /repos/${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}/status
        query: {limit: 50}
        # A proxy's 404 must not pass for a commit without checks.
        ok: result.ok || result.status in [301, 307] || result.status == 404 && type(result.body) == map
        keep:
          state: >-
            !result.ok || result.body.statuses == null || size(result.body.statuses) == 0 ? "none"
            : int(result.headers["x-total-count"]) > size(result.body.statuses) ? "unknown" : result.body.state
        bind: false
    require:
      - *pull-is-open
      - *not-archived
      - that: state.pull.sha in ["", args.sha]
        else: the pull request's head is at ${{ state.pull.sha }}
      - that: state.pull.base in ["", args.base]
        else: the pull request's base is ${{ state.pull.base }}
      - that: "!state.pull.draft"
        else: the pull request is a work in progress
      - that: state.repository.allows_method
        else: ${{ args.owner }}/${{ args.repo }} does not allow the method ${{ args.method }}
      - that: state.ref.current || state.pull.state != "open"
        else: Gitea has yet to take in the last push; propose again in a moment
    review:
      diff: ${{ state.changes.diff }}
    execute:
      connector: gitea
      post: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/merge
      json:
        Do: ${{ args.method }}
        head_commit_id: ${{ args.sha }}
      busy: result.status == 429 || result.status == 405 && result.body.message == "Please try again later"
      refused: result.status in [400, 401, 403, 404, 405, 409, 413, 422, 423]
    readback:
      # A merged pull request goes on showing its branch's head. Only the ref stays at what was merged.
      reads:
        commits:
          connector: gitea
          get: &commits /repos/${{ args.owner }}/${{ args.repo }}/commits
          query:
            <<: &since-base {not: "${{ state.pull.base_sha }}", limit: 1, stat: false, files: false, verification: false}
            sha: ${{ args.sha }}
        pull: *get-pull
        ref: {connector: gitea, get: *ref-path}
      connector: gitea
      get: *commits
      query:
        <<: *since-base
        sha: '${{ reads.pull.body.merged ? reads.pull.body.merge_commit_sha : args.sha }}'
      # Gitea moves the base before it marks the pull request, so only a base that has not moved shows that nothing was done.
      absent: "!reads.pull.body.merged && (answer.hasValue() || reads.pull.body.base.sha == state.pull.base_sha)"
      # Gitea accepts one merge, so an accepted request is ours. After a lost reply, the account must be the one that merged.
      # A fast-forward gives the reviewed commit itself. A rebase adds no more commits than the pull request has.
      applied: >-
        reads.pull.body.merged && reads.pull.body.base.ref == args.base && reads.ref.body[0].object.sha == args.sha &&
        (answer.hasValue() || reads.pull.body.merged_by != null && reads.pull.body.merged_by.id == state.account.id) &&
        (args.method == "fast-forward-only" ? result.body[0].sha == args.sha
        : args.method == "rebase" ? int(result.headers["x-total-count"]) <= int(reads.commits.headers["x-total-count"])
        : result.body[0].parents[0].sha == state.pull.base_sha)
    returns:
      number: ${{ args.number }}
      sha: ${{ result.body[0].sha }}
    recovery: {<<: *settles, conditional: true, attempts: 5}
