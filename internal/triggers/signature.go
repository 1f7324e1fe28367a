package triggers

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/wophost/wophost/internal/webhooks"
)

// The values of a trigger's verify that are treated specially.
const (
	verifyGitHub = "github"
	verifySlack  = "slack"
	verifySvix   = "svix"
)

// sender is how one kind of sender signs and names its messages.
type sender struct {
	// verify gives a zero time for a signature that covers none, and is good for ever.
	verify func(secret string, header http.Header, body []byte, now time.Time) (webhooks.Signed, error)
	// idMember is the member of the body that stays the same when the sender retries.
	idMember string
	// eventHeader or eventPath says what a message is about, for the list of recent ones.
	eventHeader string
	eventPath   []string
}

// senders has an entry for each value of a trigger's verify.
var senders = map[string]sender{
	"":           {verify: webhooks.Verify},
	"stripe":     {verify: verifyStripe, idMember: "id", eventPath: []string{"type"}},
	verifyGitHub: {verify: verifyGitHubBody, eventHeader: "X-GitHub-Event"},
	"shopify":    {verify: verifyShopify, eventHeader: "X-Shopify-Topic"},
	verifySlack:  {verify: verifySlackRequest, idMember: "event_id", eventPath: []string{"event", "type"}},
	verifySvix:   {verify: verifySvixMessage, eventPath: []string{"type"}},
}

func digest(secret []byte, prefix string, body []byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(prefix))
	mac.Write(body)
	return mac.Sum(nil)
}

func hexSignature(secret, prefix string, body []byte) string {
	return hex.EncodeToString(digest([]byte(secret), prefix, body))
}

// match looks for the right signature among those in the header of that name.
func match(name, want string, given ...string) error {
	switch {
	case strings.Join(given, "") == "":
		return errors.New("the request has no " + name + " header")
	case !slices.ContainsFunc(given, func(signature string) bool { return hmac.Equal([]byte(signature), []byte(want)) }):
		return webhooks.ErrBadSignature
	}
	return nil
}

func verifyStripe(secret string, header http.Header, body []byte, now time.Time) (webhooks.Signed, error) {
	const name = "Stripe-Signature"
	// While a secret is being rolled, Stripe signs with each.
	entries := strings.Split(strings.ReplaceAll(header.Get(name), " ", ""), ",")
	var seconds string
	for _, entry := range entries {
		if value, ok := strings.CutPrefix(entry, "t="); ok {
			seconds = value
		}
	}
	if err := match(name, "v1="+hexSignature(secret, seconds+".", body), entries...); err != nil {
		return webhooks.Signed{}, err
	}
	return webhooks.Fresh("", seconds, now)
}

func verifyGitHubBody(secret string, header http.Header, body []byte, _ time.Time) (webhooks.Signed, error) {
	const name = "X-Hub-Signature-256"
	return webhooks.Signed{}, match(name, "sha256="+hexSignature(secret, "", body), header.Get(name))
}

func verifyShopify(secret string, header http.Header, body []byte, _ time.Time) (webhooks.Signed, error) {
	const name = "X-Shopify-Hmac-Sha256"
	want := base64.StdEncoding.EncodeToString(digest([]byte(secret), "", body))
	// Newer subscriptions drop the X-.
	return webhooks.Signed{}, match(name, want, header.Get(name), header.Get(name[len("X-"):]))
}

func verifySlackRequest(secret string, header http.Header, body []byte, now time.Time) (webhooks.Signed, error) {
	const name = "X-Slack-Signature"
	seconds := header.Get("X-Slack-Request-Timestamp")
	if err := match(name, "v0="+hexSignature(secret, "v0:"+seconds+":", body), header.Get(name)); err != nil {
		return webhooks.Signed{}, err
	}
	return webhooks.Fresh("", seconds, now)
}

// svixKey is nil for what is no Svix secret.
func svixKey(secret string) []byte {
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(secret, "whsec_"))
	if err != nil || len(key) == 0 {
		return nil
	}
	return key
}

// Svix signs as Standard Webhooks does, under either's header names, and has issued keys shorter than that allows.
func verifySvixMessage(secret string, header http.Header, body []byte, now time.Time) (webhooks.Signed, error) {
	get := func(part string) string { return cmp.Or(header.Get("svix-"+part), header.Get("webhook-"+part)) }
	key, id, seconds := svixKey(secret), get("id"), get("timestamp")
	want := "v1," + base64.StdEncoding.EncodeToString(digest(key, id+"."+seconds+".", body))
	if err := match("svix-signature", want, strings.Fields(get("signature"))...); err != nil {
		return webhooks.Signed{}, err
	}
	// With a dot in the id, one signed text could be split into id, time and body in two ways.
	if key == nil || strings.Contains(id, ".") {
		return webhooks.Signed{}, webhooks.ErrBadSignature
	}
	return webhooks.Fresh(id, seconds, now)
}
