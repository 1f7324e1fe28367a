package workflow

import (
	"regexp"
	"slices"
	"strings"
)

// A definition does not say which value is an amount, or which call pays. Its author's names mostly do.
// The rules use them to tell a mistake from a doubt: what they cannot place is refused or warned of, as each rule says.

type vocabulary []string

// These go by the last word of a value's name.
var (
	moneyWords   = wordsOf("amount total subtotal sum price cost fee tip gross net cents eur usd gbp balance salary budget discount rate")
	versionWords = wordsOf("version sha commit digest revision build image")
	extentWords  = wordsOf("quantity qty limit quota percent percentage seats replicas days hours minutes duration ttl " +
		"role permission privilege scope access admin group environment env sql command script args arguments")
	// detailWords say who or where, or label a thing.
	detailWords = wordsOf("name email mail login username user owner manager assignee phone address street city zip postcode country locale language timezone " +
		"iban bic account currency code slug channel link href etag state type category department date at ts time year month port priority label tag metadata")
	// remarkWords name a text that goes with an action, and contentWords one that may be what the action is about.
	remarkWords  = wordsOf("note reason comment memo remark justification purpose topic")
	contentWords = wordsOf("text body content html message subject title description summary draft reply output completion result response translation")
	// headingWords are those of contentWords that a message merely quotes.
	headingWords = wordsOf("message subject title")
)

// preparingWords, anywhere in a call's id or URL, say that it pays nothing yet.
var preparingWords = wordsOf("check validate verify preview simulate screen draft hold reserve authorize prepare request register")

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordsOf splits a name however it is written, into words in lower case and without a plural's s.
func wordsOf(name string) vocabulary {
	words := wordPattern.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(word), "s")
	}
	return words
}

// ends reports whether the name ends in one of the words.
func (v vocabulary) ends(name string) bool {
	words := wordsOf(name)
	// An amountDue is an amount.
	if len(words) > 1 && words[len(words)-1] == "due" {
		words = words[:len(words)-1]
	}
	return len(words) > 0 && slices.Contains(v, words[len(words)-1])
}

// handle matches the names under which a service gives the id, the address or the state of a thing.
var handle = regexp.MustCompile(`(?:^|[_-])(?i:id|uuid|key|number|ref|reference|token|url|location|status|index)$|[a-z](?:Id|ID|Key|Number|Ref|Reference|Token|Url|URL)$`)

func (d datum) isHandle() bool { return handle.MatchString(d.name()) }

// purpose is what a call is for, if its id or the path of its URL says so.
type purpose int

const (
	unknownPurpose purpose = iota
	// records keeps the books or a ticket up to date.
	records
	// quotes asks for a price or a choice, even by a POST.
	quotes
	// commits pays, buys or releases.
	commits
	// undoes takes something back.
	undoes
	// assists signs in, clears a cache or sends a mail.
	assists
)

var purposeWords = [...]vocabulary{
	records: wordsOf("record ledger log audit ticket issue comment close resolve paid"),
	quotes:  wordsOf("quote quotation estimate search find lookup price pricing rate offer latest newest"),
	commits: wordsOf("pay payment payout transfer wire refund charge capture settle reimburse disburse buy purchase checkout deploy deployment publish"),
	undoes:  wordsOf("revoke rollback revert undo unlock void"),
	assists: wordsOf("login signin oauth token cache invalidate notify mail email sms chat slack"),
}

// purposeOf goes by the node's id, and then by its path from the end: /payments/42/comments is a comment.
func purposeOf(id, url string) purpose {
	address, _, _ := strings.Cut(computedPart.ReplaceAllString(url, ""), "?")
	_, path, _ := strings.Cut(strings.Replace(address, "//", "", 1), "/")
	segments := wordsOf(path)
	slices.Reverse(segments)
	// At the start of an id, issue is a verb.
	for _, word := range slices.Concat(wordsOf(strings.TrimPrefix(id, "issue")), segments) {
		if found := slices.IndexFunc(purposeWords[:], func(v vocabulary) bool { return slices.Contains(v, word) }); found >= 0 {
			return purpose(found)
		}
	}
	return unknownPurpose
}
