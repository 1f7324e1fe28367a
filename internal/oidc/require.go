package oidc

import (
	"fmt"
	"slices"
	"strings"
)

// requirements maps a claim to the values that it may have. A token must match
// one value of every claim. A value may hold one *, which stands for any text.
type requirements map[string][]string

func parseRequirements(entries []string) (requirements, error) {
	required := requirements{}
	for _, entry := range entries {
		claim, value, _ := strings.Cut(strings.TrimSpace(entry), "=")
		if claim == "" || value == "" || strings.Count(value, "*") > 1 {
			return nil, fmt.Errorf("%q is not of the form claim=value, with at most one * in the value", entry)
		}
		required[claim] = append(required[claim], value)
	}
	return required, nil
}

// unmet names the first claim that the token lacks, or is empty. It never gives the value wanted.
func (r requirements) unmet(token claims) string {
	var failed []string
	for claim, patterns := range r {
		allowed := func(value string) bool {
			return slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, value) })
		}
		// At many providers people type in their own address.
		if !slices.ContainsFunc(token.values(claim), allowed) || claim == "email" && !token.emailIsVerified() {
			failed = append(failed, claim)
		}
	}
	if len(failed) == 0 {
		return ""
	}
	return slices.Min(failed)
}

func matches(pattern, value string) bool {
	prefix, suffix, wild := strings.Cut(pattern, "*")
	if !wild {
		return value == pattern
	}
	rest, found := strings.CutPrefix(value, prefix)
	return found && strings.HasSuffix(rest, suffix)
}

// checkKeepsOutStrangers refuses requirements that anybody could meet at an issuer that is open to all.
func (r requirements) checkKeepsOutStrangers(issuer string) error {
	owners, open := openIssuers[issuer]
	if !open || slices.ContainsFunc(owners, r.namesOwner) {
		return nil
	}
	return fmt.Errorf("anybody can get a token from %s, so require a claim that only yours have, such as %s=…, with the whole name before or after any *", issuer, owners[0])
}

// namesOwner reports whether every value of the claim spells out an owner:
// acme/* and *@acme.com do, while acme* also admits acme-evil.
func (r requirements) namesOwner(claim string) bool {
	loose := func(pattern string) bool {
		prefix, suffix, wild := strings.Cut(pattern, "*")
		return wild && !strings.Contains(prefix, "/") && !strings.Contains(suffix, "@")
	}
	return len(r[claim]) > 0 && !slices.ContainsFunc(r[claim], loose)
}
