package workflow

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/wophost/wophost/internal/expr"
)

// Which members an object, a list's item or a lookup has is known only in a run. This file notes what each action makes
// of one that a gate shows whole. members.go judges the values, and handed.go follows them into children.

// record is such a value, of which an action goes by some members only.
type record struct {
	datum
	action *Node
	conduct
	provenance
	// ids are the members by which the action tells its service which thing is meant.
	ids memberPaths
	// stated holds the members, with their values, that the workflow's requests spell out, as currency: EUR.
	stated map[string]bool
	// substitutes give, by a member's name, the lookup that the action sends under that name.
	substitutes map[string]datum
}

// provenance is what only the workflow that shows a record knows of it, or adds to it.
type provenance struct {
	// used are the members that have a bearing, or need none.
	used memberPaths
	// service is the host that it was looked up at, unless the requester wrote it.
	service   string
	isClaimed bool
	// isOrigin says that a lookup's environment is where the thing is now, and not where it is to go.
	isOrigin bool
	// wording is what the gates say in every run.
	wording []string
}

// conduct is what an action plainly does.
type conduct struct {
	host string
	// currency is the one that its body spells out.
	currency string
	// pays is not set for a refund or a capture, which has the currency of its charge. paysBlind says that it is sent no amount.
	pays, paysBlind bool
	// grantsForGood says that the grant is sent no end.
	grants, grantsForGood bool
	changes, purges       bool
	// deploys says that it ships something and is sent no environment. environment has the words that may spell one out.
	deploys     bool
	environment vocabulary
	// takesAway says that it ends or cancels something, whose own dates then only describe it.
	takesAway bool
	// spelt holds speltTerms.
	spelt map[string][]string
}

// rival is a detail that an action sends from another answer than the record, and which nobody saw.
type rival struct {
	datum
	of     datum
	action *Node
}

// memberPaths lead from a record to some of its members. They leave out the indexes of lists.
type memberPaths [][]string

func namesIn(path []string) []string {
	return slices.DeleteFunc(slices.Clone(path), func(key string) bool { _, err := strconv.Atoi(key); return err == nil || key == anyItem })
}

// under gives the paths that go on from there, as seen from there.
func (m memberPaths) under(at ...string) (rest memberPaths) {
	for _, path := range m {
		if len(path) > len(at) && slices.Equal(path[:len(at)], at) {
			rest = append(rest, path[len(at):])
		}
	}
	return rest
}

func (m memberPaths) has(path ...string) bool {
	return slices.ContainsFunc(m, func(other []string) bool { return slices.Equal(other, path) })
}

func (m memberPaths) names() []string { return sortedSet(slices.Concat(m...)) }

func isCopy(f flow) bool { return f.whole && isInside(f) }

// noteRecords follows flowsByItem.
func (s *sight) noteRecords() {
	s.steps = maxAnalysisSteps / 2 // A workflow with no gate must not be refused over this.
	var bearing traced
	whole := map[*Node][]datum{}
	for _, action := range s.wf.Nodes {
		if !s.isMain(action) || s.isMessage(action) || s.exhausted() {
			continue
		}
		var shown []datum
		gateOf := map[datumKey]*Node{}
		for _, gate := range s.governing[action.Index] {
			for _, d := range remember(whole, gate, func() []datum { return s.shownWhole(gate) }) {
				if s.steps++; gateOf[d.key()] == nil {
					shown, gateOf[d.key()] = append(shown, d), gate
				}
			}
		}
		if s.traits[action.Index].Calls != "" {
			s.noteHanded(action, shown, gateOf)
			continue
		} else if bearing == nil {
			bearing = s.bearingBesides(nil)
		}
		feeds, all := s.sourcesOf(s.requests[action.Index].data, func(flow) bool { return true })
		for _, d := range shown {
			if r, isPartial := s.recordOf(d, action, feeds, bearing); isPartial {
				if gate := gateOf[d.key()]; s.mayIgnore(r) {
					gate.guard.records = append(gate.guard.records, r)
				}
				action.guard.rivals = append(action.guard.rivals, s.rivalsOf(r)...)
			}
		}
		for _, name := range s.inputsAmong(all) {
			if r, isPartial := s.recordOf(datum{owner: variable(name)}, action, feeds, bearing); isPartial {
				r.substitutes = nil // A parent's gate comes before any lookup here.
				s.wf.inputRecords = append(s.wf.inputRecords, r)
				action.inputRivals = append(action.inputRivals, s.rivalsOf(r)...)
			}
		}
	}
}

func (s *sight) inputsAmong(data []datum) (names []string) {
	for _, d := range data {
		if s.mayBeRecord(datum{owner: variable(d.variable)}) {
			names = append(names, d.variable)
		}
	}
	return sortedSet(names)
}

// mayBeRecord reports whether the datum is from an input or a lookup, and could have members or items.
func (s *sight) mayBeRecord(d datum) bool {
	if v := s.wf.variables[d.variable]; v != nil {
		return s.isRequested(d) && (v.Type == "object" || v.Type == "array")
	}
	return d.root == expr.Nodes && s.sendsRequest(d.node) && len(d.path) > 0 && d.path[0] == "body"
}

func (s *sight) shownWhole(gate *Node) []datum {
	if !s.traits[gate.Index].IsGate {
		return nil
	}
	_, copies := s.sourcesOf(s.shownAt(gate), isCopy)
	return slices.DeleteFunc(copies, func(d datum) bool { return !s.mayBeRecord(d) || slices.Contains(d.path, anyItem) })
}

// bearingBesides traces what the work, a wait, a lookup or a condition after the gates goes by, other than in that call.
func (s *sight) bearingBesides(call *Node) traced {
	used := s.waitedFor()
	s.steps += len(s.wf.Nodes) + len(s.wf.Edges)
	for _, node := range s.wf.Nodes {
		if node != call && (s.acts(node) || s.sendsRequest(node)) && !s.isMessage(node) {
			used = append(used, s.workOf(node)...)
		}
		for _, edge := range node.Out {
			switch {
			case s.decidesGate[edge]:
			case edge.condition.program == nil:
				used = append(used, s.tests[edge]...)
			default:
				s.steps += nameCost
				read, _ := edge.condition.program.ItemReferences(anyItem)
				for _, reference := range read {
					used = append(used, s.resolve(node, reference))
				}
			}
		}
	}
	bearing, _ := s.sourcesOf(used, isInside)
	return bearing
}

// provenanceOf reports false if all members of the record have a bearing, or the action is excused from it.
func (s *sight) provenanceOf(whole datum, action *Node, bearing traced) (p provenance, isPartial bool) {
	if p.isClaimed = whole.root == expr.Variables; !p.isClaimed {
		p.service, p.isOrigin = s.hostOf(whole.node), s.isOrigin(whole.node, action)
	}
	for _, gate := range s.governing[action.Index] {
		p.wording = append(p.wording, s.wordingOf(gate))
	}
	parts := slices.Clone(action.excusedMembers)
	for _, t := range bearing[whole.owner] {
		parts = append(parts, t.datum)
	}
	s.steps += len(parts)
	for _, part := range parts {
		if !part.overlaps(whole) {
			continue
		}
		path := part.path[min(len(whole.path), len(part.path)):]
		if slices.Equal(path, []string{anyItem, anyItem}) { // Only the number of items.
			continue
		} else if path = namesIn(path); len(path) == 0 {
			return p, false
		}
		p.used = append(p.used, path)
	}
	return p, !s.excuses(action, whole) && !s.exhausted()
}

// recordOf describes what the action makes of the datum. feeds is all that its request is worked out from, by way of lookups too.
func (s *sight) recordOf(whole datum, action *Node, feeds, bearing traced) (r record, isPartial bool) {
	if !s.has(feeds, whole) {
		return r, false
	}
	r = record{datum: whole, action: action, stated: s.statedMembers(), substitutes: map[string]datum{}}
	if r.provenance, isPartial = s.provenanceOf(whole, action, bearing); !isPartial {
		return r, false
	}
	members, config := s.membersOf(action), datum{owner: configOf(action)}
	s.steps += nameCost * (len(s.sentBy(action)) + len(members))
	r.conduct = s.conductOf(action, members)
	naming := s.valuesIn([]datum{config.at("url")})
	for name, values := range members {
		isTerm := (name == "amount" || name == "currency") && s.movesMoney(action) || name == "role" && r.grants
		if lastWord(name) == "id" && !slices.ContainsFunc(wordsOf(name), tracingWords.ends) {
			naming = append(naming, values...)
		} else if r.isClaimed && isTerm && len(values) == 1 && s.mayBeRecord(values[0]) && values[0].root == expr.Nodes {
			if copies, _ := s.sourcesOf([]datum{config.at("body", name)}, isCopy); s.has(copies, values[0]) {
				r.substitutes[name] = values[0]
			}
		}
	}
	for _, d := range naming {
		if whole.holds(d) && d.name() == "id" {
			r.ids = append(r.ids, namesIn(d.path[len(whole.path):]))
		}
	}
	return r, true
}

// mayIgnore reports whether a member that nothing uses could mislead. A lookup's own service knows the rest, if it is told which one is meant.
func (s *sight) mayIgnore(r record) bool {
	isSent := func(d datum) bool { return slices.ContainsFunc(s.sentBy(r.action), d.overlaps) }
	return r.isClaimed || isSent(r.datum) && (r.service != r.host || !slices.ContainsFunc(s.sentBy(r.node), isSent))
}

var (
	// tracingWords, anywhere in the name of an id, say that it is only quoted.
	tracingWords = wordsOf("request correlation trace external reference client idempotency")
	// These go by any word of a call's id or URL.
	purgingWords   = wordsOf("purge delete prune truncate")
	endingWords    = slices.Concat(purgingWords, purposeWords[undoes], wordsOf("remove suspend disable deactivate deprovision offboard terminate cancel expire withdraw"))
	deployingWords = wordsOf("deploy deployment rollout")
	changingWords  = wordsOf("update change adjust adjustment raise set")
)

// placeWords name a value that says where a deploy goes.
var placeWords = wordsOf("env environment stage cluster target namespace")

// literals gives the JSON of what a request spells out, in its body or its query.
func (c change) literals() map[string]string {
	literals := maps.Clone(c.fixed)
	_, query, _ := strings.Cut(c.url, "?")
	for pair := range strings.SplitSeq(query, "&") {
		if name, value, found := strings.Cut(pair, "="); found && !computedPart.MatchString(pair) {
			literals[name] = strconv.Quote(value)
		}
	}
	return literals
}

func (s *sight) movesMoney(action *Node) bool {
	return s.hasPurpose(action, commits) && !s.isNamed(action, wordsOf("deploy deployment publish"))
}

func (s *sight) conductOf(action *Node, members map[string][]datum) conduct {
	c, method := conduct{host: s.hostOf(action), spelt: s.speltTerms(action)}, ""
	// A child's requests speak for its call.
	words := wordsOf(action.ID + " " + s.traits[action.Index].Calls + " " + addressOf(s.urlOf(action)))
	var spelt vocabulary
	for _, own := range s.changesAt(action) {
		method, words = strings.ToUpper(own.method), append(words, wordsOf(addressOf(own.url))...)
		for name, json := range own.literals() {
			if spelt = append(spelt, wordsOf(json)...); isOwnCurrency(name) {
				c.currency = max(c.currency, currencyCode(json))
			} else if isEnvironment(name) {
				c.environment = append(c.environment, wordsOf(json)...)
			}
		}
	}
	c.deploys = c.environment != nil || slices.ContainsFunc(words, deployingWords.ends)
	if c.environment == nil {
		c.environment = slices.Concat(words, spelt)
	}
	var names []string
	for name := range members {
		names = append(names, name)
	}
	for _, d := range s.sentBy(action) {
		names = append(names, d.name())
	}
	c.purges = method == "DELETE" || s.isNamed(action, purgingWords)
	c.takesAway = c.purges || s.isNamed(action, endingWords)
	c.pays = s.movesMoney(action) && !s.isNamed(action, wordsOf("refund capture"))
	c.paysBlind = s.movesMoney(action) && !s.sendsAmount(action)
	c.deploys = c.deploys && !c.takesAway && !slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return s.isCalled(d, placeWords) })
	c.grants = slices.ContainsFunc(words, grantWords.ends) && !c.takesAway && !s.isNamed(action, wordsOf("renew renewal extend review certify"))
	c.grantsForGood = c.grants && !slices.ContainsFunc(names, isTimeLimit)
	c.changes = (method == "PUT" || method == "PATCH" || s.isNamed(action, changingWords)) && !c.takesAway && !s.hasPurpose(action, commits)
	return c
}

func (s *sight) rivalsOf(r record) (rivals []rival) {
	used := r.used.names()
	for _, d := range s.sentBy(r.action) {
		// Everything has an id and a name.
		isDetail := d.isDetail() && !d.isHandle() && !labelWords.ends(d.name()) && d.name() != "name" && !slices.Contains(used, d.name())
		if isDetail && d.root == expr.Nodes && d.owner != r.owner && s.answerer(d) != nil && !s.isShown(d, s.governing[r.action.Index]) && !s.excuses(r.action, d) {
			rivals = append(rivals, rival{d, r.datum, r.action})
		}
	}
	return rivals
}

func (s *sight) statedMembers() map[string]bool {
	if s.stated == nil {
		s.stated = map[string]bool{}
		for _, node := range s.wf.Nodes {
			if !s.isMain(node) || !s.sendsRequest(node) {
				continue
			}
			for _, c := range s.changesAt(node) {
				for name, value := range c.fixed {
					s.stated[statement(name, value)] = true
				}
			}
		}
	}
	return s.stated
}

func statement(name, json string) string { return strings.ToLower(name + ":" + json) }
