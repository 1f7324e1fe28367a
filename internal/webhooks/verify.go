package webhooks

import (
	"crypto/hmac"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Tolerance is how far a signature's timestamp may be from the receiver's clock.
const Tolerance = 5 * time.Minute

// Why Verify refuses a request. The messages are safe to show to its sender.
var (
	ErrUnsigned     = errors.New("the request has no webhook-signature, OpenWOP-Signature or Wophost-Signature header")
	ErrAlgorithm    = errors.New("OpenWOP-Signature-Algorithm must be v1")
	ErrBadSignature = errors.New("the signature does not match the body and the secret")
	ErrStale        = errors.New("the signature's timestamp is more than 5 minutes from now")
)

// Signed is what a good signature vouches for, besides the body.
type Signed struct {
	// MessageID is the webhook-id of a Standard Webhooks signature. It is empty
	// under the other schemes, which do not sign an id.
	MessageID string
	At        time.Time
}

// Verify checks a request against a secret. One good signature is enough, in
// any of the three spellings that this host sends; Standard Webhooks is tried first.
func Verify(secret string, header http.Header, body []byte, now time.Time) (Signed, error) {
	if algorithm := header.Get(HeaderAlgorithm); algorithm != "" && algorithm != AlgorithmV1 {
		return Signed{}, ErrAlgorithm
	}
	standard, openwop, wophost := header.Get(HeaderStandardSignature), header.Get(HeaderSignature), header.Get(HeaderWophostSignature)
	if standard == "" && openwop == "" && wophost == "" {
		return Signed{}, ErrUnsigned
	}
	if secret == "" {
		return Signed{}, ErrBadSignature
	}
	if key, id := standardKey(secret), header.Get(HeaderStandardID); key != nil && id != "" {
		seconds := header.Get(HeaderStandardTimestamp)
		// With a dot in the id, one signed text could be split into id, time and body in two ways.
		if !strings.Contains(id, ".") && listed(standard, " ", standardSignature(key, id, seconds, body)) {
			return Fresh(id, seconds, now)
		}
	}
	if seconds := header.Get(HeaderTimestamp); openwop != "" && listed(openwop, ",", "sha256="+signV1(secret, seconds, body)) {
		return Fresh("", seconds, now)
	}
	for part := range strings.SplitSeq(wophost, ",") {
		if seconds, found := strings.CutPrefix(part, "t="); found {
			if listed(wophost, ",", "v1="+signV1(secret, seconds, body)) {
				return Fresh("", seconds, now)
			}
			break
		}
	}
	return Signed{}, ErrBadSignature
}

func listed(list, separator, signature string) bool {
	for entry := range strings.SplitSeq(list, separator) {
		if hmac.Equal([]byte(entry), []byte(signature)) {
			return true
		}
	}
	return false
}

// Fresh is what a good signature with that timestamp vouches for, or ErrStale.
func Fresh(messageID, seconds string, now time.Time) (Signed, error) {
	unix, err := strconv.ParseInt(seconds, 10, 64)
	if err != nil || unix < now.Add(-Tolerance).Unix() || unix > now.Add(Tolerance).Unix() {
		return Signed{}, ErrStale
	}
	return Signed{MessageID: messageID, At: time.Unix(unix, 0).UTC()}, nil
}
