package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/wophost/wophost/internal/expr"
	"github.com/wophost/wophost/internal/workflow/document"
)

// A child cannot know what a gate above it shows. It notes what it sends and shows, for each parent to judge.

// maxLookups keeps calls of calls from multiplying those that a parent is told of.
const maxLookups = 100

// noteSight keeps what a parent needs for the rule.
func (a *analysis) noteSight() {
	a.steps = maxAnalysisSteps * 9 / 10 // As in noteUsed.
	s, facts := a.sightOf(), &a.wf.gates
	s.hasGateAbove = true
	s.noteThresholds()
	for _, gate := range s.gates {
		facts.shown = append(facts.shown, a.variablePaths(a.shownAt(gate), isInside)...)
		child := a.children[a.traits[gate.Index].Calls]
		facts.showsData = facts.showsData || s.about[gate] != nil || child != nil && child.gates.showsData
	}
	for _, v := range a.wf.Variables {
		if v.Input && v.Default != nil && a.writers[v.Name] == nil {
			facts.defaulted = append(facts.defaulted, v.Name)
		}
	}
	var sent []lookup
	for i, gates := range s.governing {
		action := a.wf.Nodes[i]
		if !a.acts(action) || action.withoutApproval || action.Disabled || a.exhausted() {
			continue
		}
		if child := a.children[a.traits[i].Calls]; child != nil && !slices.Contains(action.excused, action) {
			facts.unseen, facts.standsIn = cmp.Or(facts.unseen, child.gates.unseen), cmp.Or(facts.standsIn, child.gates.standsIn)
			sent = append(sent, child.gates.sentLookups...)
		}
		if s.notePayments(action); a.asksApproval(action) {
			continue
		}
		for _, u := range s.unseenBy(action, gates) {
			sends := fmt.Sprintf("%s in %s sends %s", document.Quote(action.ID), a.wf.ID, u.datum)
			if sent = append(sent, a.lookupsAmong([]datum{u.datum})...); u.isOnlyIfStandsIn {
				facts.standsIn = cmp.Or(facts.standsIn, sends)
			} else {
				facts.unseen = cmp.Or(facts.unseen, sends)
			}
		}
	}
	shown := s.lookupsShown(s.gates)
	facts.sentLookups, facts.shownLookups = slices.Clone(sent[:min(len(sent), maxLookups)]), slices.Clone(shown[:min(len(shown), maxLookups)])
	unseenIn := func(o owner) []datum {
		return slices.DeleteFunc(a.valuesIn([]datum{{owner: o}}), func(d datum) bool {
			source := a.answerer(d)
			isNew := source != nil && a.traits[source.Index].Calls != "" && d.root == expr.Variables && a.isVoted(d, source)
			return source == nil || d.isHandle() && a.acts(source) || !isNew && s.isShown(d, s.gates)
		})
	}
	holdsUnseen := func(o owner) bool { return len(unseenIn(o)) > 0 }
	isOthers := func(d datum) bool { return !slices.Equal(s.gates, []*Node{a.answerer(d)}) || !a.isVoted(d, s.gates[0]) }
	for name := range a.writers {
		unseen := unseenIn(variable(name))
		isScaled := s.isSum(datum{owner: variable(name)}) && s.factorsInto([]datum{{owner: variable(name)}}, isInside) != nil
		if len(unseen) > 0 || isScaled {
			facts.learnt = append(facts.learnt, name)
		}
		if len(unseen) > 0 && !isScaled && !slices.ContainsFunc(unseen, isOthers) {
			facts.voted = append(facts.voted, name)
		}
	}
	// What its last action answers is a receipt.
	facts.endsUnseen = slices.ContainsFunc(a.wf.Nodes, func(n *Node) bool { return len(n.Out) == 0 && !a.acts(n) && holdsUnseen(outputsOf(n)) })
	if a.exhausted() {
		facts.unseen, facts.learnt, facts.voted = a.wf.ID+" is too intricate to rule out that it sends an answer", slices.Collect(maps.Keys(a.writers)), nil
	}
	a.steps = maxAnalysisSteps * 9 / 10
	if facts.worked = a.variablePaths(a.work(), a.notThroughChild); a.exhausted() {
		facts.worked = facts.used
	}
	a.noteAnswers()
}
