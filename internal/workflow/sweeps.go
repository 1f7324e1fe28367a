package workflow

import (
	"slices"
	"strings"
)

// A request to a whole collection acts on all of it unless it is sent a filter. One that only a preview was asked by narrows nothing.

var (
	// filterWords name a value that picks among many.
	filterWords = wordsOf("status state tag label type kind category segment audience filter query selector prefix pattern")
	// pagingWords name one that only shapes a preview.
	pagingWords = wordsOf("limit page size offset cursor sort order field sample format locale language timezone version")
	// sweepingWords, at the end of a URL, say what is done to the collection before them.
	sweepingWords = slices.Concat(endingWords, wordsOf("archive close bulk batch all"))
	// mailingWords name what goes to many people.
	mailingWords = wordsOf("campaign newsletter broadcast")
)

// collection gives the address of the things that the request does away with or writes to, if it is to many at once.
func (c change) collection() (address string, isSweep bool) {
	address, _, _ = strings.Cut(c.url, "?")
	address = strings.TrimSuffix(address, "/")
	words, isSweep := wordsOf(address), strings.EqualFold(c.method, "DELETE")
	if slices.ContainsFunc(words, mailingWords.ends) && (lastWord(address) == "send" || lastWord(address) == "broadcast") {
		return address, true
	}
	for {
		i := strings.LastIndex(address, "/")
		if last := address[i+1:]; i < 0 || strings.Contains(last, "$") || !sweepingWords.ends(last) {
			return address, isSweep && strings.HasSuffix(last, "s")
		}
		address, isSweep = address[:i], true
	}
}

// sweep is a request to many things at once, at that host and address.
type sweep struct{ host, collection string }

func (s *sight) sweepsBy(action *Node) (sweeps []sweep) {
	for _, c := range s.changesAt(action) {
		s.steps += nameCost
		if collection, isSweep := c.collection(); isSweep && !s.picksItems(action, lastWord(collection)) {
			sweeps = append(sweeps, sweep{c.host, collection})
		}
	}
	return sweeps
}

// isPreviewedAt reports whether the URL is that of the same things, or of a count or a search of them.
func (w sweep) isPreviewedAt(url string) bool {
	address, _, _ := strings.Cut(computedPart.ReplaceAllLiteralString(url, "${}"), "?")
	rest, found := strings.CutPrefix(address+"/", w.collection+"/")
	return found && !strings.Contains(rest, "$")
}

// unsentFilters lists what narrows the things that the gate shows, and not those that the action is for.
func (s *sight) unsentFilters(gate, action *Node, sweeps []sweep) (filters []datum) {
	for _, w := range sweeps {
		if s.exhausted() {
			return nil
		}
		sendsCutOff := slices.ContainsFunc(s.sentBy(action), func(d datum) bool { return isDeadline(d.name()) })
		for _, d := range s.values[gate] {
			s.steps += nameCost
			isCutOff := !sendsCutOff && (cutOffName.MatchString(phrase(d.name())) || d.name() == "before")
			switch source := s.answerer(d); {
			case source != nil && w.isPreviewedAt(s.urlOf(source)):
				filters = append(filters, slices.DeleteFunc(slices.Clone(s.sentBy(source)), func(asked datum) bool {
					return !s.isInput(asked) || pagingWords.ends(asked.name())
				})...)
			case source != nil && isCutOff && s.hostOf(source) != w.host, // A service may go by its own policy.
				s.isInput(d) && (isCutOff || filterWords.ends(d.name()) && !isStanding(d.name()) && !s.has(s.choosing, d)):
				filters = append(filters, d)
			}
		}
	}
	if filters == nil {
		return nil
	}
	// The ids that a lookup found carry what it was asked, as does a draft that was given the filter. A test of the filter itself picks the request.
	var work []datum
	for _, node := range s.wf.Nodes {
		s.steps += 1 + len(s.governing[node.Index])
		isPreview := slices.ContainsFunc(sweeps, func(w sweep) bool { return w.isPreviewedAt(s.urlOf(node)) })
		prepares := s.sendsChange(node) && !isPreview && strings.HasPrefix(s.urlOf(action), s.urlOf(node)+"/")
		if prepares || s.isMain(node) && slices.Contains(s.governing[node.Index], gate) {
			work = append(work, s.workOf(node)...)
		}
	}
	sent, _ := s.sourcesOf(work, func(flow) bool { return true })
	return slices.DeleteFunc(filters, func(d datum) bool {
		v := s.wf.variables[d.variable]
		return s.has(sent, d) || v != nil && len(v.Enum) == 1 ||
			slices.ContainsFunc(s.wf.Edges, func(e *Edge) bool { return e.isChoice() && s.has(s.testedOn(e), d) })
	})
}

// picksItems reports whether the action is sent which of the things are meant: by an id or a list of them.
func (s *sight) picksItems(action *Node, noun string) bool {
	s.steps += nameCost * len(s.sentBy(action))
	return slices.ContainsFunc(s.sentBy(action), func(d datum) bool {
		name := phrase(d.name())
		return name == noun || name == noun+" id" && !slices.Contains(mailingWords, noun) || d.name() == "ids"
	})
}
