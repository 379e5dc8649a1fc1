# A release that has every kind of mapping, for the tests to take apart.
version: 1
include: []
use:
  - {pack: stripe@1, connector: bank, as: cards, actions: [cards.charge.get]}
rekey: [payment.release]

connectors:
  bank:
    concurrency: 8
    queue: 500
    rate: 50/s
    http:
      url: https://bank.example.com
      timeout: 10s
      max_reply: 65536
      headers:
        X-Api-Key: ${{ env.BANK_KEY }}
      tls:
        ca: ${{ file("ca.pem") }}
        cert: ${{ file("cert.pem") }}
        key: ${{ file("key.pem") }}
      oauth:
        token_url: https://login.example.com/token
        client_id: doorsill
        client_secret: ${{ env.BANK_SECRET }}
        scopes: [payments]
        params: {audience: bank}
  notes:
    mcp: {command: [notes-server, --quiet], env: {LANG: C}, dir: servers}
  wiki:
    mcp: {url: "https://wiki.example.com/mcp", headers: {X-Team: payables}}
  shop:
    sql: {url: "postgres://doorsill@db.example.com/shop", password: "${{ env.SHOP_PASSWORD }}"}
  analyst:
    a2a: {url: "https://analyst.example.com/a2a"}
  code:
    git: {url: "https://git.example.com/shop.git", user: doorsill, password: "${{ env.BANK_KEY }}"}
  mirror:
    git: {url: "git@example.com:shop.git", ssh: {key: '${{ file("key.pem") }}', known_hosts: example.com ssh-ed25519 AAAA}}
  project:
    command: {mounts: /usr, workspace: project, writable: true, exclude: .env, network: true, env: {CI: true}, timeout: 1m, memory: 1GiB, processes: 64, scratch: 64MiB, max_output: 65536}
  mainframe:
    worker: true
    external: {timeout: 1m}

actions:
  code.format:
    effect: reversible
    input: {}
    execute: {connector: project, run: [gofmt, -w], paths: [a.go], stdin: text, revision: "sha256:0", write: true}
    readback: none
  payment.release:
    description: Pay an approved invoice.
    effect: reversible
    input:
      type: object
      required: [invoice, amount, iban]
      properties:
        invoice: {type: string}
        amount: {format: money}
        iban: {type: string}
    canonical:
      invoice: args.invoice.upperAscii()
    resource: invoice:${{ args.invoice }}
    identity: ${{ args.invoice }}
    consequence: payment
    amount: ${{ args.amount }}
    summary: Pay ${{ args.amount }} for ${{ args.invoice }}
    needs: [state_hash]
    purposes: [payables]
    case: {status: [approved]}
    claims: [limits]
    state:
      invoice:
        connector: bank
        get: /invoices
        query: {number: "${{ args.invoice }}"}
        pages: {items: result.body, link: next, max: 5}
        find: item.number == args.invoice
        keep: [status, version]
        bind: [version]
      risk:
        connector: mainframe
        order: {score: "${{ args.iban }}"}
        ok: result.ok && has(result.body.score)
        keep: {score: int(result.body.score)}
        on_unavailable: {score: 100}
    require:
      - that: state.invoice.status == "approved"
        else: the invoice is ${{ state.invoice.status }}
    review:
      risk: ${{ state.risk.score }}
    execute:
      connector: bank
      post: /payments
      headers:
        Idempotency-Key: ${{ intent.key }}
      json:
        amount: ${{ args.amount }}
        version: ${{ state.invoice.version }}
      busy: result.status == 429
      refused: result.status in [400, 412]
    readback:
      reads:
        ledger:
          connector: bank
          get: /ledger
          query: {after: "${{ cursor }}"}
          pages: {items: result.body.entries, cursor: result.body.next}
          find: item.key == intent.key
        archive:
          connector: mainframe
          order: ${{ intent.key }}
      connector: bank
      get: /payments/${{ intent.key }}
      absent: result.status == 404
      pending: result.body.status == "reserved"
      rejected: result.body.status == "declined"
      applied: result.body.status == "settled" && reads.ledger.found != null
    returns:
      payment: ${{ result.body.id }}
    approval: always
    repeat_after: 30d
    sensitive: [args.iban]
    partial: true
    compensate:
      action: payment.recall
      args: {payment: "${{ result.payment }}"}
      if: current.invoice.status == "paid"
    recovery:
      dedupes_for: 24h
      conditional: true
      settles_within: 2m
      attempts: 5
      escalate_after: 20m
      pending_for: 48h
      queued_for: 5m
      watch_for: 1h
      interruptible: true
      fence: until_accepted
      resume:
        connector: bank
        put: /payments/${{ intent.key }}/capture
        form: {final: true}

  payment.browse:
    draft: true
    effect: read
    input: {}
    execute: {connector: bank, get: /payments}

  payment.recall:
    after: [payment.release]
    effect: irreversible
    input:
      properties:
        payment: {type: string}
    execute:
      connector: bank
      delete: /payments/${{ args.payment }}
      headers:
        Idempotency-Key: ${{ intent.key }}
    readback: none
    recovery: {dedupes_for: 1h, replay: true}

  batch.run:
    effect: irreversible
    input: {type: object}
    execute: {connector: mainframe, order: run}
    readback: {connector: mainframe, order: status, applied: result.body.done, pending: result.body.paused}
    recovery:
      resume: {connector: mainframe, order: continue}

  batch.rename:
    effect: reversible
    input: {type: object}
    execute: {connector: bank, patch: /batch, json: {name: nightly}}
    readback: none

  payment.list:
    effect: read
    input: {type: object}
    execute:
      connector: bank
      get: /payments
      pages: {items: result.body, link: next}

  note.write:
    effect: reversible
    input: {properties: {text: {type: string}}}
    state:
      note: {connector: notes, tool: read, keep: [text]}
    execute: {connector: notes, tool: write, arguments: "${{ args }}", pin: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
    readback:
      reads:
        page: {connector: wiki, method: resources/read, arguments: {uri: "wiki://notes"}}
      connector: notes
      tool: read
      pending: "!reads.page.ok"
      applied: result.text == args.text
    recovery:
      resume: {connector: notes, tool: publish}

  note.read:
    effect: read
    mcp:
      name: read_note
      title: Read the note
      annotations: {destructiveHint: false, idempotentHint: true, openWorldHint: false}
      output: {type: object}
    input: {type: object}
    execute: {connector: notes, tool: read}

  code.push:
    effect: irreversible
    input: {properties: {patch: {type: string}}}
    state:
      branch: {connector: code, head: {branch: main}, keep: [commit]}
      owners: {connector: mirror, file: {at: main, path: OWNERS}, keep: [text]}
      sources: {connector: mirror, list: {at: main, path: src, recursive: true}, keep: [entries]}
      change: {connector: code, apply: {base: "${{ state.branch.commit }}", patch: "${{ args.patch }}"}, keep: [tree]}
    execute:
      connector: code
      push: &commit
        branch: main
        expect: ${{ state.branch.commit }}
        base: ${{ state.branch.commit }}
        patch: ${{ args.patch }}
        tree: ${{ state.change.tree }}
        message: Apply a patch
        author: Agent <agent@example.com>
        time: ${{ intent.created_at }}
    readback: {connector: code, pushed: *commit, applied: result.body.found}

  draft.delete:
    effect: irreversible
    input: {required: [id], properties: {id: {type: integer}}}
    execute: {connector: shop, exec: DELETE FROM drafts WHERE id = $1, params: ["${{ args.id }}"], max_rows: 1, commit_if: result.rows_affected == 1}
    readback: none

  analysis.request:
    effect: irreversible
    input: {type: object}
    execute:
      connector: analyst
      send: {key: "${{ intent.key }}", text: Analyse this., data: "${{ args }}", grant: {agent: "agent:analyst", actions: [payment.list], ttl: 60s}}
    readback: {connector: analyst, task: {key: "${{ intent.key }}"}, applied: result.state == "completed"}

  analysis.cancel:
    effect: irreversible
    input: {required: [task], properties: {task: {type: string}}}
    state:
      task: {connector: analyst, task: {id: "${{ args.task }}"}, keep: {state: result.state}}
    execute: {connector: analyst, cancel: {id: "${{ args.task }}"}}
    readback: none

  wiki.prompts:
    effect: read
    mcp: {method: prompts/list}
    input: {type: object}
    execute: {connector: wiki, method: prompts/list}

policy:
  - name: everyday
    actions: "*"
    then: allow
  - name: large
    actions: [payment.release]
    when: args.amount > money("1000 GBP")
    then: approve
    approvers: {role: controller, count: 2, expires: 4h, self: true}
  - name: risky
    actions: [payment.release]
    when: state.risk.score > 90
    then: pause
    message: the risk is too high
  - name: corporate
    actions: "*"
    ask: {connector: bank, authzen: /access/v1/evaluation}
    approvers: {role: controller, passkey: true}
  - name: signed
    actions: [payment.release]
    ask:
      connector: bank
      opa: /v1/data/doorsill/verdict
      keys: |
        -----BEGIN PUBLIC KEY-----
        MCowBQYDK2VwAyEA3J7jxlBV959QsLXTKf/mKm94YiUisDDxSvIZQAoPwtc=
        -----END PUBLIC KEY-----
  - name: no-long-chains
    grants: [delegated]
    when: grant.ancestors > 2
    then: block

budgets:
  - name: spend
    actions: [payment.release]
    per: requestor.id
    amount: [20000 GBP, 5000 EUR]
    window: 24h
  - name: batches
    actions: [batch.*]
    count: 3
    window: 1h

notify:
  controllers:
    slack: {url: "${{ env.SLACK_URL }}", timeout: 10s}
    states: [awaiting_approval]
    actions: ["payment.*"]
    roles: [controller]
    summary: true
  pager:
    webhook:
      url: ${{ env.PAGER_URL }}
      secret: ${{ env.PAGER_SECRET }}
      headers: {X-Team: payables}

retention:
  - {actions: "*", keep: 90d}
  - {actions: [payment.release], keep: forever}

cases:
  statuses: {open: [approved], approved: [closed], closed: []}
  claims:
    limits:
      schema: {required: [most], properties: {most: {format: money}}}
      reads: [payment.list]
      agents: ["agent:analyst*"]
      max_age: 1h

versions: {model: [planner-2, "reader-*"], prompt: payer-7, adapter: rest-1}

deployment: {push: true, scenarios: true, approver: reviewer}

passkeys:
  person:controller: pk1:d15427cefbb51cfa:people.example.com:SB2Xv_-VLods4RKV1CH21w:MCowBQYDK2VwAyEAq2R7j-UpO7JMzXMN0YHYm_zI9iaNXpMK72_PKDNQPKk

identity:
  urls: {agent: "https://agents.example.com", operator: "https://people.example.com", worker: "https://workers.example.com"}
  providers:
    - issuer: https://login.example.com
      for: [operators, requestors, actors]
      subject: oid
      roles: {claim: [realm, groups], map: {finance: controller, platform: [admin, operator]}}
      audiences: {agent: "api://doorsill", operator: console}
      operator_clients: console
      scopes: [doorsill]
      console: {client_id: console, client_secret: "${{ env.BANK_SECRET }}", scopes: [groups]}
  exchange:
    actions: [payment.release]
    ttl: 1h
    resources: "invoice:*"
    purposes: [payables]
    case: case-314
    workloads: "workload:doorsill"
    constraints:
      - {actions: payment.release, arg: invoice, one_of: [INV-1, INV-2], match: "INV-*"}
      - {arg: invoice, min: 1, max: 9}
    max_amount: 500 GBP
    uses: 10
    depth: 1
    clearance: public
  spiffe: {example.org: bundle.pem}
