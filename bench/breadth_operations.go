package main

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/wophost/wophost/bench/peers/front"
)

// call is what a request has beyond its operation's method and path.
type call struct {
	request
	// id replaces the path's first parameter.
	id    string
	query string
	// trigger replaces the fixture's webhook trigger.
	trigger string
}

type recipe func(*fixture) call

func plain(*fixture) call { return call{} }

func sending(body string) recipe {
	return func(*fixture) call { return call{request: request{body: body}} }
}

// on makes something for the request to use up.
func on(subject func(*fixture) string, body string) recipe {
	return func(f *fixture) call { return call{id: subject(f), request: request{body: body}} }
}

func built(body func(*fixture) string) recipe {
	return func(f *fixture) call { return sending(body(f))(f) }
}

func newToken(f *fixture) string   { return f.token(f.newRun()) }
func waitingRun(f *fixture) string { return f.waitingRun }
func newName(*fixture) string      { return "n" + strings.ToLower(rand.Text()) }

var operations = map[string]recipe{
	"getCapabilities": plain, "getOpenApiSpec": plain, "getWorkflowSchema": plain, "getHealth": plain, "getReadiness": plain,
	"getEffectSeamManifest": plain, "verifyAuditLog": plain, "listAuditEntries": plain,
	// The host has no identity provider.
	"getResourceMetadata": func(*fixture) call { return call{request: request{want: http.StatusNotFound}} },

	"listRuns": plain, "listRunSummaries": plain, "getRun": plain, "streamRunEvents": plain, "pollRunEvents": plain, "getRunEffects": plain,
	"getRunWaits": on(waitingRun, ""), "getArtifact": plain, "listAnnotations": plain,
	"streamRunEvents, values":      func(*fixture) call { return call{query: "?streamMode=values"} },
	"createRun":                    built((*fixture).creation),
	"createRun, all subscriptions": sending(`{"workflowId":"three-nodes","tags":["fan-out"]}`),
	"cancelRun":                    on((*fixture).newRun, "{}"),
	"pauseRun":                     on((*fixture).newRun, "{}"),
	"resumeRun":                    on((*fixture).newPausedRun, "{}"),
	"forkRun":                      sending(`{"mode":"replay"}`),
	"forkRun, from the end": built(func(f *fixture) string {
		return `{"mode":"branch","fromSeq":` + f.lastSequence(f.endedRun) + `}`
	}),
	"bulkCancelRuns": built(func(f *fixture) string {
		runs := make([]string, min(f.crowd, 100))
		for i := range runs {
			runs[i] = strconv.Quote(f.newRun())
		}
		return `{"runIds":[` + strings.Join(runs, ",") + `]}`
	}),
	"diffRun":          func(f *fixture) call { return call{query: "?against=" + inURL(f.otherEndedRun)} },
	"createAnnotation": on(waitingRun, annotation),

	"listApprovals": plain, "getApproval": on(waitingRun, ""),
	"resolveInterruptByRun":   on((*fixture).newRun, acceptance),
	"resolveInterruptByToken": on(newToken, acceptance),
	"inspectInterruptByToken": func(f *fixture) call { return call{id: f.token(f.waitingRun)} },

	"listWebhooks": plain, "getWebhook": plain, "listWebhookDeadLetters": plain, "getCallbackSecret": plain,
	"registerWebhook":        built(func(f *fixture) string { return registration(f.echo, "unused") }),
	"unregisterWebhook":      on((*fixture).newWebhook, ""),
	"updateWebhook":          on((*fixture).newWebhook, `{"method":"put","headers":{"X-Team":"payments"}}`),
	"pauseWebhook":           on((*fixture).newWebhook, ""),
	"resumeWebhook":          on((*fixture).newPausedWebhook, ""),
	"pingWebhook":            on((*fixture).newWebhook, ""),
	"rotateWebhookSecret":    on((*fixture).newWebhook, `{"secret":"`+newSigningSecret()+`"}`),
	"rotateAnyWebhookSecret": on((*fixture).newWebhook, "{}"),
	"rotateCallbackSecret":   sending("{}"),

	"listDeliveries": plain, "getDelivery": plain, "redeliver": plain,
	"redeliverDeadLetters": sending(`{"since":"2020-01-01T00:00:00Z"}`),

	"getWorkflow": plain, "listWorkflows": plain, "getWorkflowDefinition": plain, "listWorkflowRevisions": plain, "getWorkflowRevision": plain,
	"deleteWorkflow": on((*fixture).newWorkflow, ""),
	"putWorkflow": func(f *fixture) call {
		return call{request: request{body: "id: " + sample + "\n" + f.definition(), mediaType: "application/yaml"}}
	},

	"getHook": plain, "listHookMessages": plain, "rotateHookSecret": sending("{}"), "receiveHook": signedMessage,
	"postResult": awaitedResult,

	"getSchedule": onSchedule((*fixture).activeSchedule), "pauseSchedule": onSchedule((*fixture).activeSchedule),
	"resumeSchedule": onSchedule((*fixture).pausedSchedule), "listSchedules": plain,
	"compareWebhooks":      built(func(f *fixture) string { return `{"url":"` + f.echo.url + `","events":["run.failed"]}` }),
	"compareOAuthProvider": func(f *fixture) call { return on((*fixture).newProvider, f.provider())(f) },

	"listSecrets": plain, "putSecret": on(newName, secretBody), "deleteSecret": on((*fixture).newSecret, ""),

	"listApprovers": plain, "getApprover": plain, "putApprover": on(newName, profile), "deleteApprover": on((*fixture).newApprover, ""),

	"patchApprover": on((*fixture).newApprover, `{"name":"Renamed"}`), "getAway": plain, "clearAway": plain,
	"reassignApproval": func(f *fixture) call {
		return on((*fixture).newRun, `{"to":"`+f.newApprover()+`","reason":"On leave"}`)(f)
	},

	"getOAuthProvider": on((*fixture).newProvider, ""), "deleteOAuthProvider": on((*fixture).newProvider, ""),
	"putOAuthProvider": func(f *fixture) call { return on(newName, f.provider())(f) },

	"previewRetry": on((*fixture).newFailedRun, ""), "retryRun": on((*fixture).newFailedRun, "{}"),
	"replyToApproval": on((*fixture).newAskedRun, `{"text":"It is attached."}`),
	"setAway": built(func(f *fixture) string {
		return `{"from":"` + lastDay + `","until":"` + lastDay + `","delegate":"` + f.newApprover() + `"}`
	}),
	"setHookSecret":            on((*fixture).signedHook, `{"secret":"`+newSigningSecret()+`"}`),
	"listRunSummaries, search": func(*fixture) call { return call{query: "?q=sample"} },

	"askForToolCall": built(func(f *fixture) string { f.newApprover(); return f.toolCall() }),
	"getToolCall":    on((*fixture).newToolCall, ""), "withdrawToolCall": on((*fixture).newToolCall, "{}"),
	"claimToolCall": on((*fixture).newEndedToolCall, ""),
	"postMCP":       mcp("tools/list", "{}"), "postMCP, call": mcp("tools/call", `{"name":"three-nodes","arguments":{}}`),

	"connectSlack": built((*fixture).slackCredentials), "getSlack": on((*fixture).connected, ""), "disconnectSlack": on((*fixture).connected, ""),
	"linkSlackAccount": slackLink, "unlinkSlackAccount": on((*fixture).newLinked, ""), "receiveSlack": slackClick,

	"listKeys": plain, "createKey": sending(`{"subject":"colleague"}`), "revokeKey": on((*fixture).newKey, ""),
}

func signedMessage(f *fixture) call {
	// The id keeps a message from being taken for a repeat.
	body := `{"id":"` + rand.Text() + `",` + f.inputs[1:]
	now := strconv.FormatInt(time.Now().Unix(), 10)
	secret := f.read("/admin/hooks/"+sample+"/webhook", "secret")
	return call{request: request{want: http.StatusAccepted, body: body, header: map[string]string{
		"OpenWOP-Timestamp": now, "OpenWOP-Signature": front.Signature(secret, []byte(now), []byte(body)),
	}}}
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

// fill gives a path's first parameter the value id, if there is one, and the others what the fixture shares.
func (f *fixture) fill(path, id string) string {
	shared := map[string]string{
		"{runId}": f.endedRun, "{nodeId}": "gate", "{artifactId}": "gate", "{webhookId}": f.webhook, "{deliveryId}": f.delivery,
		"{tenant}": f.name, "{workflowId}": sample, "{revision}": "1", "{triggerId}": "webhook", "{trigger}": "webhook", "{workflow}": sample,
		"{approverId}": admin,
	}
	return pathParameter.ReplaceAllStringFunc(path, func(parameter string) string {
		value := cmp.Or(id, shared[parameter])
		id = ""
		return inURL(value)
	})
}

// operationProbes takes each operation's method, path and status from the document that the host serves.
func operationProbes(h *host) ([]probe, error) {
	c := newClient(h.address, "")
	defer c.close()
	document, err := c.get("/openapi.json")
	if err != nil {
		return nil, err
	}
	routes := map[string]request{}
	for path, item := range gjson.GetBytes(document, "paths").Map() {
		for method, operation := range item.Map() {
			id := operation.Get("operationId")
			if !id.Exists() {
				continue
			}
			success, err := strconv.Atoi(slices.Min(slices.Collect(maps.Keys(operation.Get("responses").Map()))))
			if err != nil {
				return nil, fmt.Errorf("%s has no status of success: %w", id, err)
			}
			routes[id.Str] = request{method: strings.ToUpper(method), path: path, want: success}
		}
	}
	all := maps.Clone(operations)
	for id, route := range routes {
		// A list needs no recipe.
		if all[id] == nil && route.method == http.MethodGet && strings.HasPrefix(route.path, "/admin/") && !strings.Contains(route.path, "{") {
			all[id] = plain
		}
	}
	return probesOf(all, func(id string, recipe recipe, f *fixture) action {
		c, route := recipe(f), routes[id]
		if c.trigger != "" {
			route.path = strings.Replace(route.path, "{triggerId}", c.trigger, 1)
		}
		c.method, c.path, c.want = route.method, f.fill(route.path, c.id)+c.query, cmp.Or(c.want, route.want)
		return func() error {
			_, err := f.do(c.request)
			return err
		}
	}), checkCover(slices.Sorted(maps.Keys(routes)), all)
}
