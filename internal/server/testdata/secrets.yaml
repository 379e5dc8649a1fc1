# The wiki knows the connector's secret, and a page may contain it. Writes also take a token from state.
version: 1
connectors:
  wiki:
    http:
      url: WIKI
      headers: {X-Key: "${{ env.SECRET }}"}
actions:
  page.read:
    effect: read
    input: {required: [page], properties: {page: {type: string}}}
    execute: {connector: wiki, get: "/pages/${{ args.page }}"}
    returns: ${{ result.body.text }}
  page.write:
    effect: reversible
    input: {required: [page, text], properties: {page: {type: string}, text: {type: string}}}
    resource: page:${{ args.page }}
    state:
      page: {connector: wiki, get: "/pages/${{ args.page }}", keep: [text]}
      login: {connector: wiki, get: /login, keep: [pass, pin]}
    sensitive: [state.login]
    review: {before: "${{ state.page.text }}", after: "${{ args.text }}"}
    execute:
      connector: wiki
      put: /pages/${{ args.page }}
      headers: {Authorization: "Basic ${{ base64.encode(bytes('me:' + state.login.pass)) }}"}
      json: {text: "${{ args.text }}"}
    readback:
      connector: wiki
      get: /pages/${{ args.page }}
      applied: result.body.text == args.text
    compensate:
      action: page.write
      args: {page: "${{ args.page }}", text: "${{ state.page.text }}"}
  page.stamp:
    effect: irreversible
    input: {required: [page], properties: {page: {type: string}}}
    identity: ${{ args.page }}
    resource: page:${{ args.page }}
    execute: {connector: wiki, put: "/pages/${{ args.page }}", json: {text: stamped}}
    readback: none
  page.edit:
    effect: reversible
    input: {required: [page, old, new], properties: {page: {type: string}, old: {type: string}, new: {type: string}}}
    resource: page:${{ args.page }}
    state:
      page: {connector: wiki, get: "/pages/${{ args.page }}", keep: [text]}
      preview: {connector: wiki, get: "/pages/${{ args.page }}?old=${{ args.old }}&new=${{ args.new }}", keep: [text], bind: false}
    execute: {connector: wiki, put: "/pages/${{ args.page }}", json: {text: "${{ state.page.text.replace(args.old, args.new) }}"}}
    readback: none
budgets:
  - {name: stamps, actions: [page.stamp], per: args.page, count: 1, window: 24h}
  - {name: all-stamps, actions: [page.stamp], count: 1, window: 24h}
policy:
  - {name: all, actions: ["*"], then: allow}
  - {name: watched, actions: [page.write], when: 'args.page == "watched"', then: approve, approvers: {role: editor}}
