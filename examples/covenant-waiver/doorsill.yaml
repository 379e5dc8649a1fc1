# One case, worked by three agents through three doors. Run it with: go run ./examples/covenant-waiver
version: 1

connectors:
  loans:
    http:
      url: ${{ env.LOANS_URL }}
  specialist:
    a2a:
      url: ${{ env.SPECIALIST_URL }}

cases:
  statuses: {open: [closed], closed: []}
  claims:
    # The result of a read through Doorsill. It becomes a claim when a caseworker promotes it.
    financials:
      reads: [certificate.read]
      schema: {required: [leverage], properties: {quarter: {type: string}, leverage: {type: string}, covenant: {type: string}}}
    # The specialist's output, once promoted. Its grant derives from the reasoner's, so both are named.
    risk-opinion:
      agents: ["agent:reasoner", "agent:specialist"]
      schema: {required: [recommends], properties: {recommends: {enum: [waive, enforce]}, rests_on: {type: string}}}

actions:
  certificate.read:
    description: Read a borrower's latest compliance certificate.
    effect: read
    input: &facility
      required: [facility]
      properties:
        facility: {type: string}
    resource: facility:${{ args.facility }}
    execute:
      connector: loans
      get: /facilities/${{ args.facility }}/certificate

  analysis.request:
    description: Have the risk specialist give an opinion on a breach.
    effect: irreversible
    input: *facility
    summary: Ask the specialist about ${{ args.facility }}
    case: {status: [open]}
    claims: [financials]
    execute:
      connector: specialist
      send:
        key: ${{ intent.key }}
        text: Should the leverage covenant be waived?
        data: {facility: "${{ args.facility }}", case: "${{ case.id }}"}
        # This grant is derived from the proposer's own, after the gate.
        grant: {agent: "agent:specialist", actions: [certificate.read], ttl: 60s}
    readback:
      connector: specialist
      task: {key: "${{ intent.key }}"}
      pending: result.state in ["submitted", "working"]
      rejected: result.state == "rejected"
      applied: result.state == "completed"
    returns:
      report: ${{ result.text }}

  waiver.record:
    description: Waive a facility's leverage covenant for one quarter.
    effect: irreversible
    input:
      required: [facility, quarter]
      properties:
        facility: {type: string}
        quarter: {type: string, pattern: '^\d{4}-Q[1-4]$'}
    resource: facility:${{ args.facility }}
    identity: ["${{ args.facility }}", "${{ args.quarter }}"]
    summary: Waive the leverage covenant of ${{ args.facility }} for ${{ args.quarter }}
    purposes: [covenant-review]
    case: {status: [open]}
    claims: [financials, risk-opinion]
    state:
      certificate:
        connector: loans
        get: /facilities/${{ args.facility }}/certificate
        keep: [quarter, leverage]
    require:
      - that: args.facility == case.data.facility && args.quarter == state.certificate.quarter
        else: the case is about another facility or quarter
      - that: claims.all(c, c.kind != "financials" || c.content.leverage == state.certificate.leverage)
        else: the certificate has been restated
      - that: claims.all(c, c.kind != "risk-opinion" || c.content.recommends == "waive")
        else: the specialist advises against it
    execute:
      connector: loans
      post: /waivers
      json: {reference: "${{ intent.key }}", facility: "${{ args.facility }}", quarter: "${{ args.quarter }}"}
    readback:
      connector: loans
      get: /waivers/${{ intent.key }}
      absent: result.status == 404
      applied: result.body.facility == args.facility && result.body.quarter == args.quarter

  # Policy and the reasoner's grant allow this action. The specialist's grant does not.
  fee.pay:
    description: Pay an adviser's fee.
    effect: irreversible
    input:
      required: [payee]
      properties:
        payee: {type: string}
    execute:
      connector: loans
      post: /payments
      json: {payee: "${{ args.payee }}"}
    readback: none

policy:
  - name: casework
    actions: "*"
    then: allow
  - name: waivers
    actions: [waiver.record]
    then: approve
    approvers: {role: credit-officer}
