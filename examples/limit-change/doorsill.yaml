# Governs the example accounts. Start them with: go run ./examples/limit-change/serve
version: 1

connectors:
  accounts:
    http:
      url: ${{ env.?ACCOUNTS_URL.orValue("http://127.0.0.1:7401") }}
      timeout: 5s

cases:
  # Each status, with those that may follow it.
  statuses: {open: [approved, closed], approved: [closed], closed: []}
  claims:
    limits-policy:
      schema:
        required: [max_limit]
        properties:
          max_limit: {format: money}

actions:
  limit.change:
    description: Set an account's credit limit to what its case approved.
    effect: reversible
    input:
      type: object
      required: [account, limit]
      properties:
        account: {type: string}
        limit: {format: money}
    resource: account:${{ args.account }}
    amount: ${{ args.limit }}
    summary: Change the limit of ${{ args.account }} from ${{ money(state.account.limit) }} to ${{ args.limit }}
    # Checked for the decision, and again just before the send.
    purposes: [limit-review]
    case: {status: [approved]}
    claims: [limits-policy]
    state:
      account:
        connector: accounts
        get: /accounts/${{ args.account }}
        keep: [version, limit]
    # The grant sets the most that the agent may ever do. The case sets the limit approved this time.
    require:
      - that: args.account == case.data.account
        else: the case is about another account
      # The undo is a proposal like any other, so the case has to allow the old limit too.
      - that: args.limit in [money(case.data.approved_limit), money(case.data.previous_limit)]
        else: the limit is not the one that the case approved
      - that: claims.all(c, c.kind != "limits-policy" || args.limit <= money(c.content.max_limit))
        else: the limit is more than the cited policy allows
    execute:
      connector: accounts
      post: /accounts/${{ args.account }}/limit
      json:
        version: ${{ state.account.version }}
        limit: ${{ args.limit }}
        reference: ${{ intent.key }}
      refused: result.status in [400, 404, 412]
    # The reference distinguishes this write from another that set the same limit.
    readback:
      connector: accounts
      get: /accounts/${{ args.account }}
      absent: result.body.version == state.account.version
      applied: result.body.reference == intent.key && money(result.body.limit) == args.limit
    returns:
      limit: ${{ result.body.limit }}
    # The system checks the version, so a resend cannot take effect twice.
    recovery:
      conditional: true
    # The undo puts the old limit back, unless someone has set another since.
    compensate:
      action: limit.change
      args:
        account: ${{ args.account }}
        limit: ${{ state.account.limit }}
      if: money(current.account.limit) == args.limit

policy:
  - name: approved-limits
    actions: [limit.change]
    then: allow
