# GitHub: issues, comments, pull requests, and a merge that is pinned to what a person reviewed.
#
# GitHub takes no idempotency key. So each text that is created ends with a hidden marker that holds the intent's key,
# and is found again in a listing: by this account, with that marker as its last. Search is never used, since it lags.
# A listing can be empty or incomplete during an incident, so absence is always confirmed by reading a single issue.
version: 1

connectors:
  github:
    http:
      url: https://api.github.com
      headers:
        Authorization: Bearer ${{ env.GITHUB_TOKEN }}

actions:
  github.repository.get:
    description: Read a repository's default branch and settings.
    effect: read
    input:
      required: [owner, repo]
      properties: &names
        owner: {type: string, pattern: '^[A-Za-z0-9][A-Za-z0-9_-]*$', maxLength: 100, description: The user or organisation.}
        repo: {type: string, pattern: '^[A-Za-z0-9_.-]+$', maxLength: 100, description: The repository's name.}
    canonical: &lower
      owner: args.owner.lowerAscii()
      repo: args.repo.lowerAscii()
    resource: github:${{ args.owner }}/${{ args.repo }}/repository
    execute: &get-repository
      <<: &api
        connector: github
        headers: &headers {Accept: application/vnd.github+json, X-GitHub-Api-Version: "2022-11-28"}
      get: /repos/${{ args.owner }}/${{ args.repo }}
    returns:
      name: ${{ result.body.full_name }}
      description: ${{ result.body.description }}
      default_branch: ${{ result.body.default_branch }}
      private: ${{ result.body.private }}
      archived: ${{ result.body.archived }}
      url: ${{ result.body.html_url }}

  github.branch.get:
    description: Read the commit that a branch is at.
    effect: read
    input:
      required: [owner, repo, branch]
      properties:
        <<: *names
        branch: &branch {type: string, pattern: '^[^\s~^:?*\[\\.-](\.?[^\s~^:?*\[\\.])*$', maxLength: 255}
    canonical: *lower
    resource: github:${{ args.owner }}/${{ args.repo }}/branches/${{ args.branch }}
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/branches/${{ args.branch.split("/") }}
    returns:
      sha: ${{ result.body.commit.sha }}
      message: ${{ result.body.commit.commit.message }}
      protected: ${{ result.body.protected }}

  github.file.get:
    description: Read a file of up to 1 MB, or list a directory.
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
    resource: github:${{ args.owner }}/${{ args.repo }}/files/${{ args.path }}
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/${{ ["contents"] + args.path.split("/").filter(part, part != "") }}
      query:
        ref: ${{ args.?ref }}
    # A larger file has an empty content, and another encoding.
    returns: >-
      ${{ type(result.body) == list
      ? dyn({"type": dyn("dir"), "entries": dyn(result.body.map(it, {"path": it.path, "type": it.type, "size": it.size}))})
      : dyn({"type": result.body.type, "sha": result.body.sha, "size": result.body.size,
      "content": result.body.?encoding.orValue("") != "base64" ? dyn(null)
      : cel.bind(data, result.body.content.replace("\n", ""), dyn(args.encoding == "base64" ? data : string(base64.decode(data))))}) }}

  github.status.list:
    description: List a commit's statuses, 30 to a page. GitHub Actions reports checks, not statuses.
    effect: read
    input: &of-commit
      required: [owner, repo, sha]
      properties:
        <<: *names
        sha: &sha {type: string, pattern: '^([0-9a-fA-F]{40}|[0-9a-fA-F]{64})$', description: A commit's whole id.}
        page: &page {type: integer, minimum: 1, maximum: 100000, default: 1}
    canonical: &lower-sha
      <<: *lower
      sha: args.sha.lowerAscii()
    resource: &commit-resource github:${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}/status
      query: &paged {per_page: 30, page: "${{ args.page }}"}
    returns:
      statuses: '${{ result.body.statuses.map(it, {"context": it.context, "state": it.state, "description": it.description, "url": it.target_url}) }}'
      next_page: &next-by-count '${{ result.body.total_count > args.page * 30 ? optional.of(args.page + 1) : optional.none() }}'

  github.check.list:
    description: List a commit's check runs, 30 to a page.
    effect: read
    input: *of-commit
    canonical: *lower-sha
    resource: *commit-resource
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/commits/${{ args.sha }}/check-runs
      query: *paged
    returns:
      checks: '${{ result.body.check_runs.map(it, {"name": it.name, "status": it.status, "conclusion": it.conclusion, "url": it.html_url}) }}'
      next_page: *next-by-count

  github.issue.list:
    description: List issues, newest first. A page has up to 30, and may be empty before the last.
    effect: read
    input: &listing
      required: [owner, repo]
      properties:
        <<: *names
        state: {type: string, enum: [open, closed, all], default: open}
        page: *page
    canonical: *lower
    resource: github:${{ args.owner }}/${{ args.repo }}/issues
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues
      query: {<<: *paged, state: "${{ args.state }}"}
    returns:
      issues: >-
        ${{ result.body.filter(it, !has(it.pull_request)).map(it, {"number": it.number, "title": it.title, "state": it.state,
        "author": it.user == null ? dyn("") : it.user.login, "comments": it.comments, "updated_at": it.updated_at}) }}
      next_page: &next-page '${{ "next" in result.links ? optional.of(args.page + 1) : optional.none() }}'

  github.issue.get:
    description: Read an issue.
    effect: read
    input: &numbered
      required: [owner, repo, number]
      properties: &number
        <<: *names
        number: {type: integer, minimum: 1, maximum: 2147483647, description: That of the issue or pull request.}
    canonical: *lower
    resource: &issue-resource github:${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
    state:
      issue: &issue
        <<: *api
        get: &issue-path /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}
        # What is missing, deleted or moved is a fact, and no outage.
        ok: &definite result.ok || result.status in [301, 404, 410]
        keep: &issue-facts
          kind: '!result.ok ? "missing" : has(result.body.pull_request) ? "pull request" : "issue"'
          title: &title 'result.ok ? result.body.title : ""'
          body: &body 'result.ok && result.body.?body.orValue(null) != null ? result.body.body : ""'
          state: 'result.ok ? result.body.state : "missing"'
          locked: result.ok && result.body.locked
          updated_at: &updated-at 'result.ok ? result.body.updated_at : ""'
          closed_at: &closed-at 'result.ok ? result.body.closed_at : null'
        bind: [kind, title, body, state, locked]
    require:
      - &issue-exists
        that: state.issue.kind != "missing"
        else: "there is no ${{ args.owner }}/${{ args.repo }}#${{ args.number }} that this token can see"
    execute: &get-issue {<<: *api, get: *issue-path}
    returns:
      number: ${{ result.body.number }}
      kind: ${{ state.issue.kind }}
      title: ${{ result.body.title }}
      body: ${{ state.issue.body }}
      state: ${{ result.body.state }}
      locked: ${{ result.body.locked }}
      author: &author '${{ result.body.user == null ? "" : result.body.user.login }}'
      labels: ${{ result.body.labels.map(it, it.name) }}
      comments: ${{ result.body.comments }}
      updated_at: ${{ result.body.updated_at }}
      url: ${{ result.body.html_url }}

  github.issue.create:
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
    resource: github:${{ args.owner }}/${{ args.repo }}/issues/new
    identity: ["${{ args.owner }}", "${{ args.repo }}", "${{ args.title }}"]
    repeat_after: 1h
    summary: "Open an issue in ${{ args.owner }}/${{ args.repo }}: ${{ args.title }}"
    state:
      # An app's installation cannot ask who it is. Its id here is 0, which stands for any bot.
      account: &account
        <<: *api
        get: /user
        ok: result.ok || result.status == 403 && result.body.message == "Resource not accessible by integration"
        keep:
          id: 'result.ok ? result.body.id : 0'
          login: 'result.ok ? result.body.login : ""'
      repository: &repository
        <<: *get-repository
        ok: *definite
        keep: &repository-facts
          id: 'result.ok ? result.body.id : 0'
          private: result.ok && result.body.private
          archived: result.ok && result.body.archived
      # Whatever is sent from now on has a higher number than this.
      newest: &newest
        <<: *api
        get: /repos/${{ args.owner }}/${{ args.repo }}/issues
        query: {<<: &newest-first {state: all, sort: created, direction: desc}, per_page: 1}
        ok: *definite
        keep:
          number: 'result.ok && size(result.body) > 0 ? result.body[0].number : 0'
        bind: false
    require:
      - &repository-exists
        that: state.repository.id != 0
        else: there is no repository ${{ args.owner }}/${{ args.repo }} that this token can see
      - &not-archived
        that: "!state.repository.archived"
        else: ${{ args.owner }}/${{ args.repo }} is archived
    execute:
      <<: &change
        <<: *api
        # A 403 is a rate limit or a refusal, and only its headers or words say which.
        busy: >-
          result.status == 429 || result.status == 403 && ("retry-after" in result.headers ||
          result.headers[?"x-ratelimit-remaining"].orValue("") == "0" ||
          type(result.body) == map && result.body.?message.orValue("").contains("rate limit"))
        refused: result.status in [400, 401, 403, 404, 405, 409, 410, 422]
      post: /repos/${{ args.owner }}/${{ args.repo }}/issues
      json:
        title: ${{ args.title }}
        body: &marked "${{ args.body }}\n\n<!-- doorsill:${{ intent.key }} -->"
    readback:
      reads:
        listing: &search
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues
          query: {<<: *newest-first, per_page: 30, page: "${{ cursor }}"}
          # After lost history, a forgotten send is older than the state. So without a match, the search
          # goes on to intent.created_at, less five minutes for GitHub's clock.
          pages:
            items: result.body
            cursor: >-
              !answer.hasValue() && "next" in result.links &&
              cel.bind(oldest, result.body[size(result.body) - 1], oldest.number > state.newest.number ||
              timestamp(oldest.created_at) >= intent.created_at - duration("5m") &&
              !result.body.exists(it, it.user != null && it.user.id == state.account.id &&
              it.?body.orValue(null) != null && it.body.endsWith("\n<!-- doorsill:" + intent.key + " -->")))
              ? dyn(cursor.orValue(1) + 1) : null
            max: 100
          find: &ours >-
            answer.hasValue() ? item.id == answer.value().body.id
            : item.user != null && (state.account.id == 0 ? item.user.type == "Bot" : item.user.id == state.account.id) &&
            item.?body.orValue(null) != null && cel.bind(parts, ("\n" + item.body).split("\n<!-- doorsill:"),
            size(parts) > 1 && parts[size(parts) - 1].startsWith(intent.key + " -->"))
      # This reads our issue if its number is known, and otherwise the first number that the listing does not account for.
      <<: *api
      get: >-
        /repos/${{ args.owner }}/${{ args.repo }}/issues/${{
        answer.hasValue() ? answer.value().body.number : reads.listing.found != null ? reads.listing.found.number
        : state.newest.number + size(reads.listing.items.filter(it, it.number > state.newest.number)) + 1 }}
      # Numbers are given out in order, and a deleted issue answers 410. So GitHub's own 404 shows that the listing is complete.
      # A new text of this account's that has no marker may be ours, edited.
      absent: &not-created >-
        result.status == 404 && type(result.body) == map && !answer.hasValue() && reads.listing.found == null &&
        (size(reads.listing.items) > 0 || state.newest.number == 0) &&
        !reads.listing.items.exists(it, it.number > state.newest.number && it.user != null && it.user.id == state.account.id &&
        (it.?body.orValue(null) == null || !it.body.contains("<!-- doorsill:")))
      ok: &read-ours result.ok && (answer.hasValue() || reads.listing.found != null)
      applied: *read-ours
    returns:
      number: ${{ result.body.number }}
      url: ${{ result.body.html_url }}
    compensate:
      action: github.issue.close
      args:
        <<: &created {owner: "${{ args.owner }}", repo: "${{ args.repo }}", number: "${{ result.number }}"}
        reason: not_planned
      reads:
        issue:
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ result.number }}
        # For each close and reopen, whether it was this account's.
        turns: &turns
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ result.number }}/events
          query: {per_page: 100}
          pages:
            items: >-
              result.body.filter(it, it.event in ["closed", "reopened"]).map(it,
              it.actor != null && (state.account.id == 0 ? it.actor.type == "Bot" : it.actor.id == state.account.id))
            link: next
            max: 100
      if: >-
        reads.issue.body.title == args.title && reads.turns.items.all(ours, ours) &&
        reads.issue.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: &settles {settles_within: 2m}

  github.issue.close: &close-issue
    description: Close an issue.
    effect: reversible
    input:
      required: [owner, repo, number]
      properties:
        <<: *number
        reason: {type: string, enum: [completed, not_planned], default: completed}
    canonical: *lower
    resource: *issue-resource
    summary: "Close ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.issue.title }}"
    state:
      account: &acting-account {<<: *account, bind: false}
      issue:
        <<: *issue
        keep:
          <<: *issue-facts
          not_planned: result.ok && result.body.?state_reason.orValue(null) == "not_planned"
    require:
      - &is-issue
        that: state.issue.kind != "pull request"
        else: "${{ args.owner }}/${{ args.repo }}#${{ args.number }} is a pull request"
      - that: state.issue.state == "open"
        else: &issue-state "${{ args.owner }}/${{ args.repo }}#${{ args.number }} is ${{ state.issue.state }}"
    execute:
      <<: *change
      patch: *issue-path
      json: {state: closed, state_reason: "${{ args.reason }}"}
    # GitHub also answers 200 if someone else closed it first. Only the events say who did.
    readback: &closed-by-us
      reads: &events
        events:
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/events
          query: {per_page: 100}
          pages:
            # An app cannot tell itself from other bots, so a bot's event is ours only if GitHub accepted our request.
            items: >-
              result.body.filter(it, it.event in ["closed", "reopened"]).map(it, {
              "state": dyn(it.event == "closed" ? "closed" : "open"), "at": it.created_at,
              "ours": dyn(it.actor != null && (state.account.id == 0 ? it.actor.type == "Bot" && answer.hasValue() : it.actor.id == state.account.id))})
            link: next
            max: 100
      <<: *get-issue
      # Until the events agree with the state, nothing is known.
      ok: &events-agree >-
        result.ok && size(reads.events.items) > 0 && reads.events.items[size(reads.events.items) - 1].state == result.body.state
      absent: result.body.state == state.issue.state && result.body.updated_at == state.issue.updated_at
      applied: >-
        result.body.state == "closed" && result.body.state_reason == args.reason && size(reads.events.items) > 0 &&
        cel.bind(last, reads.events.items[size(reads.events.items) - 1],
        last.ours && last.state == "closed" && timestamp(last.at) >= timestamp(state.issue.updated_at))
    returns: &new-state
      number: ${{ result.body.number }}
      state: ${{ result.body.state }}
      closed_at: ${{ result.body.closed_at }}
    compensate:
      action: github.issue.reopen
      args: *created
      reads: {turns: *turns}
      if: &issue-untouched >-
        current.issue.closed_at == result.closed_at && reads.turns.items[size(reads.turns.items) - 1] &&
        current.issue.title == state.issue.title && current.issue.body == state.issue.body
    recovery: *settles

  github.issue.reopen:
    <<: *close-issue
    description: Open a closed issue again.
    input: *numbered
    summary: "Reopen ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.issue.title }}"
    require:
      - *is-issue
      - {that: state.issue.state == "closed", else: *issue-state}
    execute: {<<: *change, patch: *issue-path, json: {state: open}}
    readback:
      <<: *closed-by-us
      applied: >-
        result.body.state == "open" && size(reads.events.items) > 0 &&
        cel.bind(last, reads.events.items[size(reads.events.items) - 1],
        last.ours && last.state == "open" && timestamp(last.at) >= timestamp(state.issue.updated_at))
    compensate:
      action: github.issue.close
      args: {<<: *created, reason: '${{ state.issue.not_planned ? "not_planned" : "completed" }}'}
      reads: {turns: *turns}
      if: *issue-untouched

  github.comment.list:
    description: List the comments on an issue or pull request, oldest first, 30 to a page.
    effect: read
    input:
      required: [owner, repo, number]
      properties:
        <<: *number
        since: {type: string, format: date-time, description: Only those written or edited after this time.}
        page: *page
    canonical: *lower
    resource: *issue-resource
    execute:
      <<: *api
      get: &comments /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      query: {<<: *paged, since: "${{ args.?since }}"}
    returns:
      comments: >-
        ${{ result.body.map(it, {"id": it.id, "author": it.user == null ? dyn("") : it.user.login, "body": it.body,
        "updated_at": it.updated_at}) }}
      next_page: *next-page

  github.comment.create:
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
    execute: {<<: *change, post: *comments, json: {body: *marked}}
    readback:
      reads:
        listing:
          <<: *api
          get: *comments
          # Without an answer it also goes back to intent.created_at, as for an issue.
          query:
            since: >-
              ${{ cel.bind(changed, timestamp(state.issue.updated_at) - duration("1m"),
              cel.bind(proposed, timestamp(int(intent.created_at)) - duration("5m"),
              answer.hasValue() || changed < proposed ? changed : proposed)) }}
            per_page: 30
          pages: {items: result.body, link: next, max: 100}
          find: *ours
      # This reads our comment if its id is known, and otherwise the issue, which counts its comments.
      <<: *api
      get: >-
        /repos/${{ args.owner }}/${{ args.repo }}/issues/${{
        answer.hasValue() ? ["comments", string(answer.value().body.id)]
        : reads.listing.found != null ? ["comments", string(reads.listing.found.id)] : [string(args.number)] }}
      # The listing must account for every new comment. An issue that changed without one may have had ours, and lost it.
      absent: >-
        result.ok && !answer.hasValue() && reads.listing.found == null &&
        cel.bind(added, reads.listing.items.filter(it, timestamp(it.created_at) > timestamp(state.issue.updated_at)),
        result.body.comments == state.issue.comments + size(added) && (size(added) > 0 || result.body.updated_at == state.issue.updated_at) &&
        !added.exists(it, it.user != null && it.user.id == state.account.id && !it.body.contains("<!-- doorsill:")))
      ok: *read-ours
      applied: *read-ours
    returns:
      id: ${{ result.body.id }}
      url: ${{ result.body.html_url }}
    compensate:
      action: github.comment.delete
      args: {<<: *created, number: "${{ args.number }}", id: "${{ result.id }}"}
      reads:
        comment:
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/issues/comments/${{ result.id }}
      if: >-
        reads.comment.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: *settles

  github.comment.delete:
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
        <<: *api
        get: &comment /repos/${{ args.owner }}/${{ args.repo }}/issues/comments/${{ args.id }}
        ok: *definite
        keep:
          here: result.ok && result.body.issue_url.endsWith("/" + string(args.number))
          ours: >-
            result.ok && result.body.user != null && (state.account.id != 0 ? result.body.user.id == state.account.id
            : result.body.user.type == "Bot" && result.body.body.contains("\n<!-- doorsill:"))
          body: *body
          created_at: 'result.ok ? result.body.created_at : "1970-01-01T00:00:00Z"'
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
          <<: *api
          get: *comment
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/issues/${{ args.number }}/comments
      query:
        since: ${{ timestamp(state.comment.created_at) - duration("1m") }}
      absent: reads.comment.ok
      applied: reads.comment.status == 404 && type(reads.comment.body) == map && result.ok && !result.body.exists(it, it.id == args.id)
    returns:
      id: ${{ args.id }}
    recovery: *settles

  github.pull.list:
    description: List pull requests, newest first, 30 to a page.
    effect: read
    input: *listing
    canonical: *lower
    resource: github:${{ args.owner }}/${{ args.repo }}/pulls
    execute:
      <<: *api
      get: &pulls /repos/${{ args.owner }}/${{ args.repo }}/pulls
      query: {<<: *paged, state: "${{ args.state }}"}
    returns:
      pulls: >-
        ${{ result.body.map(it, {"number": it.number, "title": it.title, "state": it.merged_at != null ? dyn("merged") : it.state,
        "author": it.user == null ? dyn("") : it.user.login, "head": it.head.label, "base": it.base.ref,
        "draft": it.?draft.orValue(false), "updated_at": it.updated_at}) }}
      next_page: *next-page

  github.pull.get:
    description: Read a pull request, with the sha and base that a merge needs.
    effect: read
    input: *numbered
    canonical: *lower
    resource: &pull-resource github:${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}
    state:
      pull: &pull
        <<: *api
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
    execute: &get-pull {<<: *api, get: *pull-path}
    returns:
      number: ${{ result.body.number }}
      title: ${{ result.body.title }}
      body: ${{ state.pull.body }}
      state: ${{ state.pull.state }}
      author: *author
      head: ${{ result.body.head.label }}
      sha: ${{ result.body.head.sha }}
      base: ${{ result.body.base.ref }}
      draft: ${{ result.body.?draft.orValue(false) }}
      mergeable: ${{ result.body.mergeable }}
      labels: ${{ result.body.labels.map(it, it.name) }}
      updated_at: ${{ result.body.updated_at }}
      url: ${{ result.body.html_url }}

  github.pull.diff:
    description: Read a pull request's changes, as a unified diff.
    effect: read
    input: *numbered
    canonical: *lower
    resource: *pull-resource
    execute:
      <<: *get-pull
      headers: &as-diff {<<: *headers, Accept: application/vnd.github.diff}
    returns:
      diff: '${{ result.body == null ? "" : result.body }}'

  github.review.list:
    description: List a pull request's reviews, oldest first, 30 to a page.
    effect: read
    input:
      required: [owner, repo, number]
      properties: {<<: *number, page: *page}
    canonical: *lower
    resource: *pull-resource
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/reviews
      query: *paged
    returns:
      reviews: >-
        ${{ result.body.map(it, {"id": it.id, "author": it.user == null ? dyn("") : it.user.login,
        "state": it.state, "body": it.body, "sha": it.commit_id}) }}
      next_page: *next-page

  github.review.comments:
    description: List what one review says of particular lines, 30 to a page.
    effect: read
    input:
      required: [owner, repo, number, id]
      properties:
        <<: *number
        id: {type: integer, minimum: 1, description: That of the review.}
        page: *page
    canonical: *lower
    resource: *pull-resource
    execute:
      <<: *api
      get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/reviews/${{ args.id }}/comments
      query: *paged
    returns:
      comments: '${{ result.body.map(it, {"path": it.path, "hunk": it.diff_hunk, "body": it.body}) }}'
      next_page: *next-page

  github.pull.create:
    description: Open a pull request from a branch that has been pushed.
    effect: reversible
    input:
      required: [owner, repo, head, base, title]
      properties:
        <<: *names
        head:
          type: string
          pattern: '^([A-Za-z0-9][A-Za-z0-9_-]*:)?[^\s~^:?*\[\\.-](\.?[^\s~^:?*\[\\.])*$'
          maxLength: 255
          description: The branch with the changes, or owner:branch for one in a fork.
        base: &base {<<: *branch, description: The branch to merge into.}
        title: *title-input
        body: *body-input
        draft: {type: boolean, default: false}
        sha: {<<: *sha, description: The commit that the head must be at.}
    canonical:
      <<: *lower-sha
      title: args.title.trim()
      head: >-
        cel.bind(parts, args.head.split(":"), size(parts) == 1 ? args.head
        : parts[0].lowerAscii() == args.owner.lowerAscii() ? parts[1] : parts[0].lowerAscii() + ":" + parts[1])
    resource: github:${{ args.owner }}/${{ args.repo }}/pulls/new/${{ args.head }}
    summary: "Open a pull request from ${{ args.head }} to ${{ args.base }} in ${{ args.owner }}/${{ args.repo }}: ${{ args.title }}"
    state:
      account: *account
      repository: *repository
      # Issues and pull requests share their numbers. A token for pull requests alone may not list the issues.
      newest:
        <<: *newest
        ok: result.ok || result.status in [301, 404, 410] || result.status == 403 && result.body.message.startsWith("Resource not accessible")
      # Without pages, this has up to 250 commits, and the last is the newest of all.
      changes:
        <<: *api
        get: /repos/${{ args.owner }}/${{ args.repo }}/compare/${{ args.base + "..." + args.head }}
        ok: *definite
        keep:
          exists: result.ok
          sha: 'result.ok && size(result.body.commits) > 0 ? result.body.commits[size(result.body.commits) - 1].sha : ""'
          commits: 'result.ok ? result.body.commits.map(it, it.sha.substring(0, 10) + " " + it.commit.message.split("\n")[0]) : []'
        bind: [exists, sha]
    require:
      - *repository-exists
      - *not-archived
      - that: state.changes.exists || state.repository.id == 0
        else: the branch ${{ args.head }} or ${{ args.base }} does not exist, or they have no commit in common
      - that: state.changes.sha != "" || !state.changes.exists
        else: ${{ args.head }} has no commit that ${{ args.base }} lacks
      - that: state.changes.sha in ["", args.?sha.orValue(state.changes.sha)]
        else: ${{ args.head }} is at ${{ state.changes.sha }}
    execute:
      <<: *change
      post: *pulls
      json:
        head: ${{ args.head }}
        base: ${{ args.base }}
        title: ${{ args.title }}
        body: *marked
        draft: ${{ args.draft }}
    # As for an issue. The first number that the listing does not account for may be an issue's.
    readback:
      reads:
        listing: {<<: *search, get: *pulls}
      <<: *api
      get: >-
        /repos/${{ args.owner }}/${{ args.repo }}/${{ answer.hasValue() || reads.listing.found != null ? "pulls" : "issues" }}/${{
        answer.hasValue() ? answer.value().body.number : reads.listing.found != null ? reads.listing.found.number
        : state.newest.number + size(reads.listing.items.filter(it, it.number > state.newest.number)) + 1 }}
      absent: *not-created
      ok: *read-ours
      applied: >-
        result.ok && (answer.hasValue() || reads.listing.found != null) &&
        (!has(args.sha) || args.sha == answer.?body.orValue(result.body).head.sha)
    returns:
      number: ${{ result.body.number }}
      sha: ${{ result.body.head.sha }}
      url: ${{ result.body.html_url }}
    compensate:
      action: github.pull.close
      args: *created
      reads:
        pull:
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ result.number }}
        turns: *turns
      if: >-
        reads.pull.body.title == args.title && reads.turns.items.all(ours, ours) &&
        reads.pull.body.head.sha == result.sha && reads.pull.body.base.ref == args.base &&
        reads.pull.body.body.replace("\r", "").trim() == (args.body + "\n\n<!-- doorsill:" + intent.key + " -->").replace("\r", "").trim()
    recovery: *settles

  github.pull.close: &close-pull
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
      reads: *events
      <<: *get-pull
      ok: *events-agree
      absent: result.body.state == state.pull.state && result.body.updated_at == state.pull.updated_at
      applied: >-
        result.body.state != state.pull.state && !result.body.merged && size(reads.events.items) > 0 &&
        cel.bind(last, reads.events.items[size(reads.events.items) - 1],
        last.ours && last.state == result.body.state && timestamp(last.at) >= timestamp(state.pull.updated_at))
    returns: *new-state
    compensate:
      action: github.pull.reopen
      args: *created
      reads: {turns: *turns}
      if: &pull-untouched >-
        current.pull.closed_at == result.closed_at && reads.turns.items[size(reads.turns.items) - 1] &&
        current.pull.title == state.pull.title && current.pull.body == state.pull.body &&
        current.pull.sha == state.pull.sha && current.pull.base == state.pull.base
    recovery: *settles

  github.pull.reopen:
    <<: *close-pull
    description: Open a closed pull request again.
    summary: "Reopen the pull request ${{ args.owner }}/${{ args.repo }}#${{ args.number }}: ${{ state.pull.title }}"
    require:
      - {that: state.pull.state == "closed", else: *pull-state}
    execute: {<<: *change, patch: *pull-path, json: {state: open}}
    compensate: {action: github.pull.close, args: *created, reads: {turns: *turns}, if: *pull-untouched}

  github.pull.merge:
    description: Merge a pull request at exactly this commit. A person must approve.
    effect: irreversible
    approval: always
    input:
      required: [owner, repo, number, sha, base]
      properties:
        <<: *number
        sha: {<<: *sha, description: The commit that the pull request's head must be at.}
        base: *base
        method: {type: string, enum: [merge, squash, rebase], default: merge}
    canonical: *lower-sha
    # Merges into one branch take turns.
    resource: [*pull-resource, "github:${{ args.owner }}/${{ args.repo }}/branches/${{ args.base }}"]
    summary: >-
      Merge ${{ args.owner }}/${{ args.repo }}#${{ args.number }} at ${{ args.sha.substring(0, 10) }} into
      ${{ args.base }} (${{ args.method }}): ${{ state.pull.title }}
    state:
      account: *acting-account
      repository:
        <<: *repository
        keep:
          <<: *repository-facts
          # Not every token is shown these.
          allows_method: >-
            !result.ok || {"merge": result.body.?allow_merge_commit.orValue(true), "squash": result.body.?allow_squash_merge.orValue(true),
            "rebase": result.body.?allow_rebase_merge.orValue(true)}[args.method]
      pull:
        <<: *pull
        keep:
          <<: *pull-facts
          author: 'result.ok && result.body.user != null ? result.body.user.login : ""'
          draft: result.ok && result.body.?draft.orValue(false)
          files: 'result.ok ? result.body.changed_files : 0'
          mergeable: 'result.ok ? result.body.mergeable : null'
          mergeable_state: 'result.ok ? result.body.mergeable_state : ""'
        bind: [title, body, state, sha, base, draft]
      # A pull request's own base.sha does not follow the branch.
      base:
        <<: &get-base
          <<: *api
          get: /repos/${{ args.owner }}/${{ args.repo }}/git/ref/${{ ["heads"] + args.base.split("/") }}
        ok: *definite
        keep:
          sha: 'result.ok ? result.body.object.sha : ""'
      # The diff is of two named commits, so no push can come between what is shown and what is bound.
      changes:
        <<: *api
        get: '/repos/${{ args.owner }}/${{ args.repo }}/compare/${{ (state.base.sha == "" ? args.sha : state.base.sha) + "..." + args.sha }}'
        headers: *as-diff
        ok: result.ok || result.status in [301, 404, 406]
        keep:
          shown: result.ok && type(result.body) != map
          diff: 'result.ok && type(result.body) == string ? result.body : ""'
        bind: false
    require:
      - *pull-is-open
      - *not-archived
      - that: state.pull.sha in ["", args.sha]
        else: the pull request's head is at ${{ state.pull.sha }}
      - that: state.pull.base in ["", args.base]
        else: the pull request's base is ${{ state.pull.base }}
      - that: "!state.pull.draft"
        else: the pull request is a draft
      - that: state.pull.mergeable != false
        else: the pull request has conflicts
      - that: state.repository.allows_method
        else: ${{ args.owner }}/${{ args.repo }} does not allow the method ${{ args.method }}
      - that: state.changes.shown && state.base.sha != "" && state.pull.files <= 300 || state.pull.sha != args.sha || state.pull.base != args.base
        else: GitHub gives no whole diff to review; it may be too large, or the connector may set an Accept header
    review:
      diff: ${{ state.changes.diff }}
    execute:
      <<: *change
      put: /repos/${{ args.owner }}/${{ args.repo }}/pulls/${{ args.number }}/merge
      json:
        sha: ${{ args.sha }}
        merge_method: ${{ args.method }}
    readback:
      reads: {pull: *get-pull, base: *get-base}
      <<: *api
      # The commits that the merge added: one, or with rebase up to as many as the pull request has.
      get: /repos/${{ args.owner }}/${{ args.repo }}/commits
      query:
        sha: '${{ reads.pull.body.merged ? reads.pull.body.merge_commit_sha : args.sha }}'
        per_page: '${{ args.method == "rebase" ? reads.pull.body.commits : 1 }}'
      ok: result.ok && size(result.body) > 0
      # The base may move before the pull request is marked, so only a base that has not moved shows that nothing was done.
      absent: "!reads.pull.body.merged && (answer.hasValue() || reads.base.body.object.sha == state.base.sha)"
      # GitHub accepts one merge, so an accepted request is ours. After a lost reply, the account must be the one that merged.
      applied: >-
        reads.pull.body.merged && reads.pull.body.base.ref == args.base && reads.pull.body.head.sha == args.sha &&
        (answer.hasValue() || reads.pull.body.merged_by != null && reads.pull.body.merged_by.id == state.account.id) &&
        result.ok && result.body.exists(it, size(it.parents) > 0 && it.parents[0].sha == state.base.sha)
    returns:
      number: ${{ args.number }}
      sha: ${{ result.body[0].sha }}
    recovery: {<<: *settles, conditional: true}
