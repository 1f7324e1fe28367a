# Ship a batch of orders, five at a time, and tell whoever sent it how it went. ship-order.yaml handles each one.
id: ship-orders
variables:
  - {name: orders, type: array, required: true}
nodes:
  - id: each
    type: wophost.forEach
    config: {items: "${orders}", workflowId: ship-order, maxConcurrency: 5, onChildFailure: collect}
  - id: tell
    type: wophost.notify
    config:
      to: requester
      title: ${nodes.each.completed} shipped, ${nodes.each.rejected} rejected, ${nodes.each.failed} failed
edges:
  - each -> tell
