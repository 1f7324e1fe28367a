# Hold a deployment until a release manager other than the commit's author
# approves it. With no answer in two hours, tell the team and fail the run.
id: deploy
variables:
  - {name: service, type: string, required: true}
  - {name: commit, type: string, required: true}
  - {name: author, type: string, required: true}
nodes:
  - id: gate
    type: core.approvalGate
    config:
      title: Deploy ${service} at ${commit}
      artifactData: {service: "${service}", commit: "${commit}", author: "${author}"}
      approverRoleRefs: [release-manager]
      excludeApprovers: ["${author}"]
      timeout: 2h
      reminders: [30m, 90m]
  - id: release
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://deploy.example.com/services/${service}/releases
      headers: {Authorization: "Bearer ${secrets.DEPLOY_TOKEN}"}
      body: {commit: "${commit}"}
  - id: announce
    type: core.openwop.http.fetch
    config:
      method: POST
      url: https://chat.example.com/hooks/${secrets.CHAT_HOOK}
      body: {text: "${service} at ${commit} was not deployed"}
  # Without this, the handled rejection would leave the run completed.
  - id: stop
    type: core.fail
    config:
      code: approval_rejected
      message: ${service} at ${commit} was rejected, or nobody approved it in time
edges:
  - gate -> release
  - {from: gate, to: announce, triggerRule: any_failed}
  - announce -> stop
