package workflow

import (
	"fmt"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A tag, a branch or a workspace may move while a gate waits. What was approved is the digest or the plan that it showed.

var (
	// pinWords name what fixes content for good, where a tag or a branch may move.
	pinWords = wordsOf("sha commit digest checksum hash")
	// shippingWords, anywhere in a call's id or URL, say that it puts content into effect.
	shippingWords = wordsOf("merge apply promote release rollout install")
)

// pinsAt lists the digests and the parts of plans that the gate shows.
func (s *sight) pinsAt(gate *Node) []datum {
	return remember(s.pins, gate, func() []datum {
		return slices.DeleteFunc(slices.Clone(s.values[gate]), func(d datum) bool {
			if d.root != expr.Nodes || !s.sendsRequest(d.node) {
				return true
			} else if pinWords.ends(d.name()) {
				return slices.ContainsFunc(wordsOf(d.name()), bygoneWords.ends)
			}
			return !s.acts(d.node) || !s.isNamed(d.node, wordsOf("plan changeset"))
		})
	})
}

// checkPinned is for a digest or a plan that the gate shows, where the action names the thing only as the lookup did, and so gets whatever is there by then.
func (s *sight) checkPinned(gate, action *Node) {
	isSent := func(d datum) bool { return slices.ContainsFunc(s.sentBy(action), d.overlaps) }
	for _, d := range s.pinsAt(gate) {
		source, isPlan := d.node, !pinWords.ends(d.name())
		if s.steps += nameCost; isPlan && s.hostOf(source) != s.hostOf(action) || s.excuses(action, d) || s.exhausted() {
			continue
		}
		asked := s.sentBy(source)
		s.steps += len(asked) * len(s.sentBy(action))
		fixes := func(part datum) bool {
			return isPlan || part.isHandle() || pinWords.ends(part.name()) || stampWords.ends(part.name()) || len(part.path) < 2
		}
		given, _ := s.sourcesOf(givenTo(action), isInside)
		isFixed := slices.ContainsFunc(slices.Concat(given[d.owner], s.worked[d.owner], s.heeded[d.owner]), func(t tracedDatum) bool {
			return t.datum.overlaps(d) && !isPlan || fixes(t.datum) && t.datum.name() != statusOutput && (!isPlan || !s.has(s.heeded, t.datum))
		})
		// What is shown beside another version is the one that it replaces, and an id names one build for good.
		goesByOther := slices.ContainsFunc(s.sentBy(action), func(sent datum) bool {
			isAsked := slices.ContainsFunc(asked, sent.overlaps)
			return !isPlan && (isAsked && lastWord(sent.name()) == "id" || !isAsked && (versionWords.ends(sent.name()) || lastWord(sent.name()) == "tag"))
		})
		if isFixed || goesByOther || !isPlan && !slices.ContainsFunc(asked, isSent) {
			continue
		}
		message := fmt.Sprintf("%s shows %s, and %s is not sent it, so it acts on whatever is there by then; send that, or the id that came with it", document.Quote(gate.ID), d, document.Quote(action.ID))
		if s.requests[action.Index].purpose == commits || s.isNamed(action, shippingWords) {
			s.refuseUnlessMeant(s.placeOf(action), action, []datum{d}, "%s", message)
		} else {
			s.report.Warn(s.placeOf(action), "%s. %s", message, s.wayOut(action, d))
		}
		return
	}
}
