package workflow

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A definition does not say which value is a mere label, or which call only keeps the books. Its author's names mostly do.
// A name that is in no list earns no exemption.

type vocabulary []string

// These go by the last word of a value's name.
var (
	moneyWords   = wordsOf("amount total subtotal sum price cost fee tip gross net cents eur usd gbp balance salary budget discount rate")
	versionWords = wordsOf("version sha commit digest revision build image")
	accessWords  = wordsOf("role permission privilege scope access admin environment env")
	extentWords  = slices.Concat(accessWords, wordsOf("quantity qty limit quota percent percentage seats replicas days hours minutes duration ttl group sql command script args arguments"))
	// sizeWords name a number of which less is less to approve. A price is none, since it may be a seller's.
	sizeWords = wordsOf("amount total subtotal sum cost fee tip gross net cents eur usd gbp salary bonus budget discount refund credit spend value " +
		"quantity qty count units size limit quota percent percentage seats replicas nights days hours minutes seconds duration ttl")
	// remarkWords name a text that goes with an action, and contentWords one that may be what the action is about.
	remarkWords  = wordsOf("note reason comment memo remark justification purpose topic description")
	contentWords = wordsOf("text body content html message subject title description summary draft reply output completion result response translation")
	// headingWords are those of contentWords that a message merely quotes.
	headingWords = wordsOf("message subject title")
	// labelWords file a thing, whoever chooses them.
	labelWords = slices.Concat(remarkWords, wordsOf("currency code locale language timezone category department team project centre center date at ts time year month "+
		"priority urgent label tag metadata etag requester by author ticket"))
	// recordWords name a text that is an id without saying so.
	recordWords = wordsOf("order invoice charge payment subscription claim case po customer tenant")
	// detailWords say who or where. A service may, and a requester only to whom a message goes.
	detailWords = slices.Concat(labelWords, wordsOf("name email mail login username user owner manager assignee customer recipient to phone address street city zip postcode country "+
		"iban bic account slug channel link href uri path arn ip host hostname port state type sku confirmation receipt tracking carrier file pdf"))
)

// preparingWords, anywhere in a call's id or URL, say that it commits to nothing yet.
var preparingWords = wordsOf("check validate verify render preview simulate screen scan test build plan stage staging draft hold lock reserve reservation authorize prepare request register submit backup snapshot")

// holdWords name what a later call may amend by its id. A plan, a build or a payee stays what it was made for.
var holdWords = wordsOf("hold draft reserve reservation authorize authorization intent booking order cart")

// sparingWords, anywhere in a name, turn it round: fewer days to keep, or a shorter list of exceptions, does more.
var sparingWords = wordsOf("keep retain retention older except exception exclude excluded exclusion exempt skip spare protect protected ignore min minimum floor notice grace remaining")

func isSparing(name string) bool { return slices.ContainsFunc(wordsOf(name), sparingWords.ends) }

// hasFloor reports whether it may be a smaller number under that name that needs watching.
func hasFloor(name string) bool { return floorWords.ends(name) || isSparing(name) }

var floorWords = wordsOf("price rate margin score")

// isSize reports whether a smaller number under that name asks for less.
func isSize(name string) bool { return sizeWords.ends(name) && !isSparing(name) }

var (
	// bygoneWords, anywhere in a name, say that it describes how things stand, and asks for nothing.
	bygoneWords = wordsOf("current old previous last requester")
	// stageWords tell the value that was asked for from the one that is granted.
	stageWords = wordsOf("approved accepted agreed allowed granted adjusted corrected final new override requested asked")
	spanWords  = wordsOf("minutes hours days duration ttl")
)

// isStanding reports whether a name says how things stand before the action, as a currentSalary or a listPrice does.
func isStanding(name string) bool {
	words := wordsOf(name)
	return slices.ContainsFunc(words, bygoneWords.ends) || len(words) > 1 && slices.Contains(standingWords, words[0])
}

var standingWords = wordsOf("list regular original remaining available")

var deadline = regexp.MustCompile(`^((.* )?(expire|expiry|expiration|until|cut ?off|older than)( at| on| date| time| day)?|(.* )?(start|end|begin|effective|scheduled?|valid)( at| on| date| time| from| to| for| through)|` +
	`(run|send|publish|execute|execution|pay|payment|go live)( at| on| date)|start|end|effective|since|before|(created|modified|updated|not) (before|after|since))$`)

var lastDay = regexp.MustCompile(`^(first|last)( working)? day$`)

// isDeadline reports whether a name says when something is to start or end, or up to when it reaches.
func isDeadline(name string) bool {
	words := wordsOf(name)
	spelt := strings.Join(words, " ")
	return lastDay.MatchString(spelt) || deadline.MatchString(spelt) && !slices.ContainsFunc(words, bygoneWords.ends)
}

func isCurrency(name string) bool {
	return strings.HasSuffix(strings.TrimSuffix(phrase(name), " code"), "currency")
}

func phrase(name string) string { return strings.Join(wordsOf(name), " ") }

// nameCost is about how many steps it takes to judge a few names.
const nameCost = 200

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)

// wordsOf splits a name however it is written, into words in lower case and without a plural's s.
func wordsOf(name string) vocabulary {
	words := wordPattern.FindAllString(name, -1)
	for i, word := range words {
		words[i] = strings.TrimSuffix(strings.ToLower(word), "s")
	}
	return words
}

// lastWord says what a name stands for. An amountDue is an amount.
func lastWord(name string) string {
	for i, word := range slices.Backward(wordsOf(name)) {
		if word != "due" || i == 0 {
			return word
		}
	}
	return ""
}

// ends takes a name, or one of the words that wordsOf gave, of which "acces" must not lose another s.
func (v vocabulary) ends(name string) bool {
	return slices.Contains(v, name) || slices.Contains(v, lastWord(name))
}

// abbreviates reports whether the word is one of these, or either is the other cut short.
func (v vocabulary) abbreviates(word string) bool {
	const shortest = 3
	return slices.ContainsFunc(v, func(other string) bool {
		n := min(len(word), len(other))
		return word == other || n >= shortest && word[:n] == other[:n]
	})
}

// handle matches the names under which a service gives the id, the address or the state of a thing.
var handle = regexp.MustCompile(`(?:^|[_-])(?i:id|uuid|key|number|ref|reference|token|url|location|status|index)$|[a-z](?:Id|ID|Key|Number|Ref|Reference|Token|Url|URL)$`)

func (d datum) isHandle() bool { return handle.MatchString(d.name()) }

func (d datum) isDetail() bool { return d.isHandle() || detailWords.ends(d.name()) }

// isReference is isHandle for an input, where a roleId or an accountNumber is the very thing to approve.
func (d datum) isReference() bool {
	words := wordsOf(d.name())
	isAccount := slices.Contains(words, "account") && slices.Contains(words, "number")
	return d.isHandle() && !isAccount && !slices.Contains(words, "role") && !slices.Contains(words, "permission")
}

// direction is what a name has in common with its namesakes: fromAccount and source both give "from".
func direction(name string) string {
	switch words := wordsOf(name); {
	case slices.ContainsFunc(words, wordsOf("from source src sender old").ends):
		return "from"
	case slices.ContainsFunc(words, wordsOf("to target destination dest recipient new").ends):
		return "to"
	}
	return name
}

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
	undoes:  wordsOf("revoke rollback reverse revert undo unlock unfreeze unblock void"),
	assists: wordsOf("login signin oauth token cache invalidate notify mail email sms chat slack"),
}

// purposeOf goes by the node's id, and then by its path from the end: /payments/42/comments is a comment.
// An id cannot make housekeeping of a payment, where nothing in the address bears it out.
func purposeOf(id, url string) purpose {
	address := addressOf(url)
	_, path, _ := strings.Cut(strings.Replace(address, "//", "", 1), "/")
	segments := wordsOf(path)
	slices.Reverse(segments)
	// At the start of an id, issue is a verb.
	byID, byPath := firstPurpose(wordsOf(strings.TrimPrefix(id, "issue"))), firstPurpose(segments)
	if byID == records && byPath == commits && !slices.ContainsFunc(wordsOf(address), bookWords.ends) {
		return commits
	}
	return cmp.Or(byID, byPath)
}

var bookWords = wordsOf("ledger log audit books erp accounting crm")

func firstPurpose(words vocabulary) purpose {
	for _, word := range words {
		if found := slices.IndexFunc(purposeWords[:], func(v vocabulary) bool { return slices.Contains(v, word) }); found >= 0 {
			return purpose(found)
		}
	}
	return unknownPurpose
}
