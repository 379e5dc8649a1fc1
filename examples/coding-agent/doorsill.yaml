version: 1

use:
  - {pack: gitea@1, actions: [gitea.pull.create], after: [patch.prepare]}

connectors:
  repo:
    git:
      url: ${{ env.GITEA_URL }}/keeper/slug.git
      user: keeper
      password: ${{ env.GITEA_TOKEN }}
  sandbox:
    command:
      workspace: project                # a checkout of main
      mounts: [/usr]
  gitea:
    http:
      url: ${{ env.GITEA_URL }}/api/v1
      headers:
        Authorization: token ${{ env.GITEA_TOKEN }}

actions:
  repo.list:
    description: List the files on main. The answer names its commit.
    effect: read
    input: {type: object}
    execute:
      connector: repo
      list: {at: main, recursive: true}

  repo.read:
    description: Read a file on main.
    effect: read
    input:
      required: [path]
      properties:
        path: {type: string}
    execute:
      connector: repo
      file: {at: main, path: "${{ args.path }}"}

  tests.run:
    description: Run the tests with a patch, as git diff prints it, laid over the project.
    effect: read
    after: [repo.read]
    input:
      required: [patch]
      properties:
        patch: {type: string}
    execute: &test
      connector: sandbox
      patch: ${{ args.patch }}
      # Print the git tree id of the files under test first, before any of the agent's code runs.
      run: [sh, -ec, "git init -q --bare /tmp/git; git --git-dir=/tmp/git --work-tree=. add -Af; git --git-dir=/tmp/git write-tree; sh test.sh >&2"]
    returns: {passed: true}

  patch.prepare:
    description: Push a patch that passes the tests, as one commit on a new branch. base is the commit that was read.
    effect: irreversible
    after: [tests.run]
    input:
      required: [branch, base, patch, message]
      properties:
        branch: {type: string}
        base: {type: string}
        patch: {type: string}
        message: {type: string}
    resource: branch:${{ args.branch }}
    summary: Push to ${{ args.branch }} a tested change to ${{ state.change.paths.join(", ") }}
    state:
      branch:
        connector: repo
        head: {branch: "${{ args.branch }}"}
        keep: [commit]
      change:
        connector: repo
        apply: {base: "${{ args.base }}", patch: "${{ args.patch }}"}
        keep:
          tree: result.body.tree
          diff: result.body.diff
          paths: result.body.paths
          plain: result.body.changes.all(c, sets.contains(["none", "file"], [c.before, c.after]))
          from_main: '"main" in result.body.branches'
        bind: [tree]
      tests:                            # `after` only proves that some patch passed; this checks this patch
        <<: *test
        ok: "true"
        keep:
          passed: result.ok
          tree: result.body.?stdout.orValue("").split("\n")[0]
    require:
      - that: state.branch.commit == "" && state.change.from_main
        else: the branch must be new, and start from a commit of main
      - that: state.change.plain
        else: the patch may not touch a symlink, a submodule or an executable
      - that: state.tests.passed
        else: the tests fail with this patch
      - that: state.tests.tree == state.change.tree
        else: the sandbox's checkout is not at ${{ args.base }}, so it tested other files than would be pushed
    review:
      diff: ${{ state.change.diff }}
    execute:
      connector: repo
      push: &commit
        branch: ${{ args.branch }}
        expect: ""
        base: ${{ args.base }}
        patch: ${{ args.patch }}
        tree: ${{ state.tests.tree }}
        message: "${{ args.message }}\n\nDoorsill-Intent: ${{ intent.id }}"
        author: Coding agent <agent@example.com>
        time: ${{ intent.created_at }}
      refused: "!result.ok"
    readback:
      connector: repo
      pushed: *commit
      absent: result.body.head == ""
      applied: result.body.found
    returns:
      commit: ${{ result.body.commit }}
    recovery: {conditional: true, settles_within: 2m}

policy:
  - {name: work, actions: [repo.*, tests.run, gitea.pull.create], then: allow}
  - {name: review, actions: [patch.prepare], then: approve}
  - name: one-branch-for-a-run
    actions: [patch.prepare]
    when: args.branch != "agent/" + run.name
    then: block
    message: name the branch agent/ and the run's name
  - name: tests-stay
    actions: [patch.prepare]
    when: '"test.sh" in state.change.paths'
    then: block
    message: the tests are changed by people
  - name: deliver-what-was-prepared
    actions: [gitea.pull.create]
    when: >-
      [args.owner, args.repo, args.base, args.head] != ["keeper", "slug", "main", "agent/" + run.name]
      || !has(args.sha) || size(state.changes.commits) > 1
    then: block
    message: deliver this run's branch to main, with its one commit as sha
