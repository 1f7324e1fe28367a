# One order of ship-orders.yaml. A large one waits for sales, while the others go on.
# The warehouse takes its time, and posts the tracking number to the callback.
id: ship-order
variables:
  - {name: item, type: object, required: true}
nodes:
  - {id: start, type: core.noop}
  - id: approve
    type: core.approvalGate
    config:
      title: Ship order ${item.id}, worth ${item.total} EUR?
      artifactData: ${item}
      approverGroupRefs: [sales]
      timeout: 2d
  - id: ship
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://shop.example.com/orders/${item.id}/shipments
      body: {callback: "${resumeUrl}"}
      await: {timeout: 1d}
  - {id: shipped, type: core.identity, inputs: {tracking: "${nodes.ship.result.tracking}"}}
edges:
  - {from: start, to: approve, condition: item.total > 1000}
  - {from: start, to: ship, condition: item.total <= 1000}
  - approve -> ship -> shipped
