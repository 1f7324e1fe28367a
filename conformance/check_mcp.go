package conformance

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

const (
	mcpRevision  = "2026-07-28"
	mcpTasks     = "io.modelcontextprotocol/tasks"
	canElicit    = `{"elicitation":{}}`
	canTakeTasks = `{"elicitation":{},"extensions":{"` + mcpTasks + `":{}}}`
	acceptsForm  = `{"action":"accept","content":{"action":"accept"}}`
)

// mcpRequest is one JSON-RPC request to the mount. name is the tool or the task that it is about.
type mcpRequest struct {
	method, name, capabilities, revision string
	params                               []string
}

func (p *probe) rpc(request mcpRequest, overrides ...header) reply {
	addresses := p.advertised("mcp.serverUrls").strings()
	p.blockedUnless(len(addresses) > 0, "mcp.serverUrls names no mount")
	mount, err := url.Parse(addresses[0])
	p.require(err == nil, "mcp.serverUrls has %q, which is no URL", addresses[0])
	base, _ := url.Parse(p.URL) // Run has parsed it
	path := "/" + strings.TrimPrefix(mount.Path, "/")
	if mount.IsAbs() {
		path = strings.TrimPrefix(path, base.Path)
	}
	if request.revision == "" {
		request.revision = mcpRevision
	}
	if request.capabilities == "" {
		request.capabilities = "{}"
	}
	headers := []header{{"Accept", "application/json, text/event-stream"}, {"MCP-Protocol-Version", request.revision}, {"Mcp-Method", request.method}}
	params := append(request.params, fmt.Sprintf(`"_meta":{"io.modelcontextprotocol/protocolVersion":%q,"io.modelcontextprotocol/clientCapabilities":%s}`, request.revision, request.capabilities))
	if request.name != "" {
		member := "taskId"
		if request.method == "tools/call" {
			member = "name"
		}
		params, headers = append(params, fmt.Sprintf("%q:%q", member, request.name)), append(headers, header{"Mcp-Name", request.name})
	}
	return p.post(path, fmt.Sprintf(`{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`, request.method, object(params...)), append(headers, overrides...)...)
}

func (p *probe) callTool(fixture, capabilities string, params ...string) reply {
	return p.rpc(mcpRequest{method: "tools/call", name: p.fixture(fixture), capabilities: capabilities, params: params})
}

func (r reply) result() value { return r.want(http.StatusOK).at("result").present() }

func (r reply) rpcError(code int) value { return r.json().at("error").is(`{"code":%d}`, code) }

// startTask gives a way to make requests about a task that waits at a gate.
func (p *probe) startTask() (id string, about func(method string, params ...string) reply) {
	p.appliesIf(p.rpc(mcpRequest{method: "server/discover"}).result().at("capabilities.extensions").members()[mcpTasks] != nil, "the mount serves no tasks")
	id = p.callTool("approval", canTakeTasks).result().is(`{"resultType":"task"}`).at("taskId").str()
	return id, func(method string, params ...string) reply {
		return p.rpc(mcpRequest{method: method, name: id, capabilities: canTakeTasks, params: params})
	}
}

var mcpChecks = []check{
	{"mcp.discover", "mcp.serverMount", "server/discover gives exactly the advertised revisions, and the profile's features are listed.", func(p *probe) {
		p.rpc(mcpRequest{method: "server/discover"}).result().is(`{"resultType":"complete"}`).at("supportedVersions").sameAs(p.advertised("mcp.revisions"))
		for _, feature := range []string{"server-discover", "mrtr", "cacheable-lists"} {
			p.require(slices.Contains(p.advertised("mcp.features").strings(), feature), "mcp.features lacks %s", feature)
		}
	}},
	{"mcp.headers", "mcp.serverMount", "Headers that disagree with the body are -32020, and an unserved revision is -32022.", func(p *probe) {
		list, call := mcpRequest{method: "tools/list"}, mcpRequest{method: "tools/call", name: p.fixture("noop")}
		for _, r := range []reply{
			p.rpc(mcpRequest{method: "tools/list", revision: "2025-06-18"}, header{"MCP-Protocol-Version", mcpRevision}),
			p.rpc(list, header{"Mcp-Method", "resources/list"}), p.rpc(call, header{"Mcp-Name", "another"}),
		} {
			r.want(http.StatusBadRequest)
			r.rpcError(-32020)
		}
		p.rpc(mcpRequest{method: "tools/list", revision: "1999-01-01"}).rpcError(-32022).at("data.supported").sameAs(p.advertised("mcp.revisions"))
	}},
	{"mcp.tools", "mcp.serverMount", "tools/list needs a credential and no session, is sorted, and says how it may be cached.", func(p *probe) {
		p.rpc(mcpRequest{method: "tools/list"}, anonymous).want(http.StatusUnauthorized)
		list := p.rpc(mcpRequest{method: "tools/list"}).result()
		list.at("ttlMs").present()
		list.at("cacheScope").present()
		list.require(slices.IsSorted(list.at("tools").pluck("name")), "is not sorted by name")
	}},
	{"mcp.outcomes", "mcp.serverMount", "A completed run is isError false, a failed one isError true, and bad arguments are -32602.", func(p *probe) {
		p.callTool("noop", "").result().is(`{"resultType":"complete","isError":false}`)
		p.callTool("failure", "").result().is(`{"isError":true}`)
		p.callTool("noop", "", `"arguments":"not an object"`).rpcError(-32602)
	}},
	{"mcp.elicitation", "mcp.serverMount", "A gate is an input request under its interrupt's id, whose requestState works once and cannot be forged.", func(p *probe) {
		asked := p.callTool("approval", canElicit).result().is(`{"resultType":"input_required"}`)
		keys := asked.at("inputRequests").names()
		p.require(len(keys) == 1 && strings.Contains(keys[0], "/"), "the input requests are %q, want one interrupt's id", keys)
		retry := func(state string) reply {
			return p.callTool("approval", canElicit, fmt.Sprintf(`"requestState":%q,"inputResponses":{%q:%s}`, state, keys[0], acceptsForm))
		}
		state := asked.at("requestState").str()
		retry(state + "x").json().at("error").present()
		retry(state).result().is(`{"resultType":"complete","isError":false}`)
		retry(state).json().at("error").present()
	}},
}

// mcpTaskChecks run apart from the others, since a host may join identical calls that overlap.
var mcpTaskChecks = []check{
	{"mcp.tasks", "mcp.serverMount", "A task is its run: it is read, answered and cancelled, only by a client that declares tasks, and only in its tenant.", func(p *probe) {
		id, about := p.startTask()
		p.get("/runs/" + id).want(http.StatusOK)
		p.rpc(mcpRequest{method: "tasks/get", name: id}).rpcError(-32021)
		p.rpc(mcpRequest{method: "tasks/get", name: id, capabilities: canTakeTasks}, p.otherTenant()).rpcError(-32602)
		reaches := func(status string) (task value) {
			p.require(p.within(p.Wait, func() bool {
				task = about("tasks/get").result()
				return task.at("status").str() == status
			}), "the task did not become %s", status)
			return task
		}
		keys := reaches("input_required").at("inputRequests").names()
		p.require(len(keys) == 1, "the input requests are %q, want one", keys)
		about("tasks/update", fmt.Sprintf(`"inputResponses":{%q:%s}`, keys[0], acceptsForm)).result()
		reaches("completed").at("result").is(`{"isError":false}`)

		_, about = p.startTask()
		about("tasks/cancel").result()
		reaches("cancelled")
	}},
}
