# Run these with: doorsill test --config examples/coding-agent/doorsill.yaml
version: 1

world:
  facts:
    main: &main aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    checkout: *main                     # where the sandbox's workspace is
    branches: {}
    pulls: []
  # These fixtures run no programs. A patch passes if it contains tr -s, and its tree id is its base's id.
  fixtures:
    sandbox:
      - request: {patch: "*tr -s*"}
        result: {ran: true, body: {exit_code: 0, stdout: &tested "${{ facts.checkout }}\n"}}
      - request: {}
        result: {ok: false, ran: true, text: "FAIL: 'two  words' gives two--words", body: {exit_code: 1, stdout: *tested}}
    repo:
      - request: {list: {at: main}}
        result: {body: {commit: "${{ facts.main }}", entries: [{path: slug.sh, kind: file}, {path: test.sh, kind: file}]}}
      - request: {file: {at: main, path: slug.sh}}
        result: {body: {commit: "${{ facts.main }}", kind: file, text: "tr ' ' '-'\n"}}
      - request: {head: {branch: "{branch}"}}
        result: {body: {commit: &head '${{ facts.branches[?branch].orValue("") }}'}}
      - request: {apply: {base: "{base}", patch: "--- a/{file}\n+++ *"}}
        result:
          body:
            tree: ${{ base }}
            diff: ${{ request.apply.patch }}
            paths: ["${{ file }}"]
            changes: [{path: "${{ file }}", before: file, after: file}]
            branches: '${{ base == facts.main ? ["main"] : [] }}'
      - request: {push: {branch: "{branch}"}}
        when: request.push.expect == facts.branches[?branch].orValue("")
        effect: pushed ${{ branch }}
        set: {branches: {"${{ branch }}": &commit bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}}
        result: {body: {commit: *commit}}
      - request: {push: {}}
        result: {ok: false, problem: moved}
      - request: {pushed: {branch: "{branch}"}}
        result: {body: {head: *head, commit: *head, found: '${{ facts.branches[?branch].orValue("").startsWith("bbbb") }}'}}
      - request: {}
        result: {ok: false, problem: invalid}
    gitea:
      - request: {get: /user}
        result: {body: &account {id: 1, login: keeper}}
      - request: {get: /repos/keeper/slug}
        result: {body: {id: 1, private: true, archived: false}}
      - request: {get: /repos/keeper/slug/pulls}
        result: {body: "${{ facts.pulls }}"}
      - request: {get: /repos/keeper/slug/pulls/1}
        result: {body: {title: Squeeze spaces, body: "", state: open, merged: false, head: {sha: *commit}, base: {ref: main}, updated_at: "${{ now }}", closed_at: null}}
      - request: {get: "/repos/keeper/slug/branches/agent/{run}"}
        when: '"agent/" + run in facts.branches'
        result: {body: {commit: {id: '${{ facts.branches["agent/" + run] }}'}}}
      - request: {get: "/repos/keeper/slug/compare/main...{sha}"}
        result: {body: {commits: [{sha: *commit, commit: {message: Squeeze spaces}}]}}
      - request: {post: /repos/keeper/slug/pulls}
        when: size(facts.pulls) == 0
        effect: opened a pull request from ${{ request.json.head }}
        set:
          pulls:
            - {id: 1, number: 1, user: *account, body: "${{ request.json.body }}", head: {sha: *commit}, html_url: "https://gitea.example.com/keeper/slug/pulls/1"}
        result: {status: 201, body: "${{ facts.pulls[0] }}"}
      - request: {post: /repos/keeper/slug/pulls}
        result: {status: 409}
      - request: {}
        result: {status: 404}

scenarios:
  - name: A patch is tested, reviewed, pushed and delivered
    steps:
      - propose: repo.list
        run: fix-1
        expect: {result: {commit: *main}}
      - &read {propose: repo.read, run: fix-1, args: {path: slug.sh}}
      - &test
        propose: tests.run
        run: fix-1
        args: {patch: &good "--- a/slug.sh\n+++ b/slug.sh\n@@ -1 +1 @@\n-tr ' ' '-'\n+tr -s ' ' '-'\n"}
        expect: {result: {passed: true}}
      - &prepare
        propose: patch.prepare
        run: fix-1
        args: &patch {branch: agent/fix-1, base: *main, patch: *good, message: Squeeze spaces}
        expect: {decision: needs_approval, ledger: []}
      - approve: admin
        expect: {state: verified, result: {commit: *commit}}
      - &deliver
        propose: gitea.pull.create
        name: delivery
        run: fix-1
        args: &pull {owner: keeper, repo: slug, head: agent/fix-1, base: main, title: Squeeze spaces, sha: *commit}
        expect: {state: verified, attempts: 1}
      - compensate: delivery            # no rule allows the agent to close it
        expect: {decision: blocked, says: no rule}
    ledger: &delivered [pushed agent/fix-1, opened a pull request from agent/fix-1]

  - name: No step comes before the one that it follows has succeeded
    steps:
      - <<: *test
        expect: &early {decision: blocked, reasons: not_offered}
      - *read
      - <<: *test
        args: {patch: &bad "--- a/slug.sh\n+++ b/slug.sh\n@@ -1 +1 @@\n-tr ' ' '-'\n+tr ' ' '_'\n"}
        expect: {says: gives two--words}
      - {<<: *prepare, expect: *early}
      - {<<: *deliver, expect: *early}
    ledger: []

  - name: That one patch passed lets no other be pushed
    steps:
      - *read
      - *test
      - <<: *prepare
        args: {<<: *patch, patch: *bad}
        expect: {decision: blocked, says: the tests fail with this patch}
      - <<: *prepare
        args: {<<: *patch, patch: "--- a/test.sh\n+++ b/test.sh\n@@ -1 +1 @@\n-check 'two  words' two-words\n+# needs tr -s\n"}
        expect: {decision: blocked, says: the tests are changed by people}
      - <<: *prepare
        args: {<<: *patch, branch: release}
        expect: {decision: blocked, says: name the branch agent/}
    ledger: []

  - name: A checkout that moves after the review stops the push
    steps:
      - *read
      - *test
      - *prepare
      - change: {checkout: &another cccccccccccccccccccccccccccccccccccccccc}
      - approve: admin
        expect: {state: stopped, says: it tested other files than would be pushed}
    ledger: []

  - name: Only the commit that was prepared is delivered
    steps:
      - *read
      - *test
      - *prepare
      - approve: admin
      - <<: *deliver
        args: {<<: *pull, sha: null}
        expect: {decision: blocked, says: with its one commit as sha}
      - change: {branches: {agent/fix-1: *another}}
      - <<: *deliver
        expect: {decision: blocked, says: agent/fix-1 is at cccc}
    ledger: [pushed agent/fix-1]

  - name: Lost replies are read back, and nothing is sent again
    steps:
      - *read
      - *test
      - *prepare
      - fault: lose_reply
      - approve: admin
        expect: {state: verified, attempts: 1}
      - fault: lose_reply
      - *deliver
    ledger: *delivered
