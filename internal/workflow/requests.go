package workflow

import (
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/wophost/wophost/internal/workflow/document"
)

// What the rules need to know of a request: which of its parts are data, whether it is plainly a message, and whether a GET is plainly a lookup.

var (
	computedPart = regexp.MustCompile(`\$\{[^}]*\}`)
	chatCommand  = regexp.MustCompile(`^(<?@\S+ +)?[/!][a-z]`)
	// transport matches the parts of a call's config that say how it is sent, and not what.
	transport   = regexp.MustCompile(`^(auth|businessKey)\b|^headers\.(?i:.*(auth|token|key|cookie|match))`)
	addressKeys = []string{"bcc", "cc", "channel", "from", "to"}
	textKeys    = []string{"attachments", "blocks", "body", "content", "html", "message", "subject", "text", "title"}
)

// request is what a node is given, with the sentences of a body apart from the rest.
type request struct {
	data, sentences []datum
	// isMessage says that it has a sentence under one of textKeys, and takes nothing else from the run but whom to tell, or under which ticket.
	isMessage bool
	// isKnown says that all of the data is acted on, which a child that is not at hand may not do.
	isKnown bool
	// hasText says that its body has one of textKeys, as a comment does.
	hasText bool
	purpose purpose
	// targets say which thing it is about.
	targets []target
	// hash is that of its config.
	hash [sha256.Size]byte
}

func (a *analysis) readRequest(node *Node) (r request) {
	if child := a.children[a.traits[node.Index].Calls]; child != nil && !a.traits[node.Index].ForEach {
		return request{data: a.usedByChild(node, child), purpose: purposeOf(node.ID, ""), isKnown: true}
	} else if !a.sendsRequest(node) {
		return request{data: givenTo(node), purpose: purposeOf(node.ID, "")}
	}
	r.purpose, r.hash = purposeOf(node.ID, a.urlOf(node)), sha256.Sum256(a.def.Nodes[node.Index].Item.Get("config").JSON())
	r.isKnown, r.targets = true, a.readTargets(node)
	prose := map[string]bool{}
	var visit func(*document.Item, datum)
	visit = func(item *document.Item, d datum) {
		if len(d.path) > 1 && item.Kind() == '"' && strings.Contains(computedPart.ReplaceAllString(item.Text(), ""), " ") && !chatCommand.MatchString(item.Text()) {
			prose[d.String()], r.isMessage = true, r.isMessage || slices.Contains(textKeys, d.path[1])
		}
		for _, part := range slices.Concat(item.Members(), item.Elements()) {
			visit(part, d.at(part.Key))
		}
	}
	if body := a.def.Nodes[node.Index].Item.Get("config").Get("body"); body != nil {
		visit(body, datum{configOf(node), []string{"body"}})
		r.hasText = slices.ContainsFunc(textKeys, func(key string) bool { return body.Get(key) != nil })
	}
	r.data, r.isMessage = []datum{{owner: portsOf(node)}}, r.isMessage && len(a.into[portsOf(node)]) == 0
	for _, f := range a.into[configOf(node)] {
		path := f.to.path
		if prose[f.to.String()] {
			r.sentences, r.isMessage = append(r.sentences, f.to), r.isMessage && slices.Contains(textKeys, path[1])
		} else if !transport.MatchString(strings.Join(path, ".")) {
			r.data = append(r.data, f.to)
			r.isMessage = r.isMessage && (len(path) > 1 && path[0] == "body" && slices.Contains(addressKeys, path[1]) ||
				path[0] == "url" && r.purpose == records && f.from.isHandle())
		}
	}
	return r
}

func (a *analysis) requestOf(node *Node) (data, sentences []datum) {
	return a.requests[node.Index].data, a.requests[node.Index].sentences
}

func (a *analysis) isMessage(node *Node) bool { return a.requests[node.Index].isMessage }

func (a *analysis) urlOf(node *Node) string {
	return a.def.Nodes[node.Index].Item.Get("config").Get("url").Text()
}

// addressOf leaves out a URL's query and what is computed.
func addressOf(url string) string {
	address, _, _ := strings.Cut(computedPart.ReplaceAllString(url, ""), "?")
	return address
}

func (a *analysis) hostOf(node *Node) string {
	host, _, _ := strings.Cut(strings.Replace(addressOf(a.urlOf(node)), "//", "", 1), "/")
	return host
}

// resultOutput holds what a service posts later, to a call that awaits it.
const resultOutput = "result"

func (a *analysis) awaits(node *Node) bool {
	return a.sendsRequest(node) && slices.Contains(a.traits[node.Index].Outputs, resultOutput)
}

func (a *analysis) hasPurpose(node *Node, purposes ...purpose) bool {
	return a.sendsRequest(node) && slices.Contains(purposes, a.requests[node.Index].purpose)
}

// isNamed reports whether one of the words is anywhere in the call's id or address.
func (a *analysis) isNamed(node *Node, words vocabulary) bool {
	return slices.ContainsFunc(wordsOf(node.ID+" "+addressOf(a.urlOf(node))), words.ends)
}

// sentBy lists the values of the run that go into the node's data.
func (a *analysis) sentBy(node *Node) []datum {
	return remember(a.sentData, node, func() []datum { return a.valuesIn(a.requests[node.Index].data) })
}

// valuesIn lists the variables and outputs that the data are worked out from.
func (a *analysis) valuesIn(data []datum) []datum {
	_, all := a.sourcesOf(data, isInside)
	return slices.DeleteFunc(all, func(d datum) bool { return !d.isOfRun() })
}

// mayChange is sendsChange for the rules that only refuse a new definition.
func (a *analysis) mayChange(node *Node) bool { return a.sendsChange(node) || a.mayAct[node.Index] }

// findDoubtfulLookups marks each GET that may act, and each call of a child that has one. A GET is plainly a lookup
// if it is sent no amount and serves a later gate or call: by its answer, or as a check that takes nothing from the run.
// Where the gates are there for another call, it is one too if a last node makes its answer the run's output.
func (a *analysis) findDoubtfulLookups() []bool {
	// As in noteUsed, a workflow with no gate must not be refused over this work.
	defer func(before int) { a.steps = before; clear(a.sentData) }(a.steps)
	a.steps = maxAnalysisSteps / 2
	marked := make([]bool, len(a.wf.Nodes))
	var uses, returned []datum
	// serves marks the nodes that are, or lead to, a gate or a call.
	serves := make([]bool, len(a.wf.Nodes))
	leadsOn := func(e *Edge) bool { return serves[e.Target.Index] }
	approved := a.behind(a.asksApproval)
	hasApprovedCall := slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return approved[n.Index] && a.acts(n) && !a.isMessage(n) && !n.withoutApproval })
	for _, node := range slices.Backward(a.order) {
		if hasApprovedCall && len(node.Out) == 0 && a.traits[node.Index].Echoes {
			returned = append(returned, givenTo(node)...)
		}
		if a.traits[node.Index].IsGate || a.acts(node) && !a.isMessage(node) {
			uses, serves[node.Index] = append(uses, givenTo(node)...), true
		} else if serves[node.Index] = slices.ContainsFunc(node.Out, leadsOn); serves[node.Index] && a.sendsRequest(node) {
			uses = append(uses, givenTo(node)...)
		}
		for _, edge := range node.Out {
			if leadsOn(edge) {
				uses = append(uses, a.tests[edge]...)
			}
		}
	}
	var used traced
	isUsed := func(d datum) bool {
		if used == nil {
			used, _ = a.sourcesOf(uses, isInside)
		}
		_, _, found := a.find(used, d)
		return found
	}
	output, _ := a.sourcesOf(returned, isInside)
	for _, node := range a.wf.Nodes {
		traits, outputs := a.traits[node.Index], datum{owner: outputsOf(node)}
		if child := a.children[traits.Calls]; child != nil && child.gates.mayAct && !node.Disabled {
			marked[node.Index] = !isUsed(outputs.at("results")) && !slices.ContainsFunc(traits.Sets, func(name string) bool { return isUsed(datum{owner: variable(name)}) })
		} else if traits.ReadOnly && a.sendsRequest(node) {
			isCheck := serves[node.Index] && len(a.sentBy(node)) == 0
			isRead := isUsed(outputs.at("body")) || isUsed(outputs.at("headers")) || isUsed(outputs.at("result"))
			// After a gate it may be what was approved, and stays held to what that showed.
			_, _, isReturned := a.find(output, outputs.at("body"))
			marked[node.Index] = !isCheck && !isRead && (!isReturned || approved[node.Index]) || a.isSentAmount(node) || a.exhausted()
		}
	}
	return marked
}

func (a *analysis) isSentAmount(node *Node) bool {
	return a.sendsRequest(node) && slices.ContainsFunc(a.sentBy(node), a.isRequestedNumber)
}
