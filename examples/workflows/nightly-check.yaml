# Each night, look for payments that were taken twice. Ask finance only if there are some, and then refund them.
id: nightly-check
triggers:
  - {id: nightly, type: schedule, config: {cron: "0 3 * * *", timezone: Europe/Berlin}}
nodes:
  - id: look
    type: core.openwop.http.fetch
    config:
      url: https://payments.example.com/v1/duplicates
      headers: &key {Authorization: "Bearer ${secrets.PAYMENTS_KEY}"}
  - id: review
    type: core.approvalGate
    config:
      title: "Refund the payments that were taken twice? There are ${size(nodes.look.body.payments)}"
      artifactData: {payments: "${nodes.look.body.payments}"}
      approverGroupRefs: [finance]
      # A tick is skipped while the run before it is open, so this ends before the next night.
      timeout: 20h
      reminders: [8h]
  - id: refund
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://payments.example.com/v1/refunds
      headers: *key
      body: ${nodes.review.artifact}
edges:
  - {from: look, to: review, condition: size(outputs.body.payments) > 0}
  - review -> refund
