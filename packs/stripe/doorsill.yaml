# A release that uses the pack, for the scenarios beside it.
version: 1

use: [stripe@1]

connectors:
  stripe:
    http:
      url: https://api.stripe.com
      headers:
        Authorization: Bearer ${{ env.STRIPE_API_KEY }}

policy:
  - {name: refunds, actions: ["stripe.*"], then: allow}
  - name: large-refunds
    actions: [stripe.refund.create]
    when: args.amount.currency != "USD" || args.amount + state.charge.amount_refunded > money("100 USD")
    then: approve
