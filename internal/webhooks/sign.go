package webhooks

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// The signature algorithms that a subscription may ask for.
const (
	AlgorithmV1       = "v1"
	AlgorithmStandard = "standard-webhooks-1"
)

// The headers of a delivery, as net/http spells them.
const (
	HeaderWebhookID         = "Openwop-Webhook-Id"
	HeaderEventType         = "Openwop-Event-Type"
	HeaderTimestamp         = "Openwop-Timestamp"
	HeaderSignature         = "Openwop-Signature"
	HeaderAlgorithm         = "Openwop-Signature-Algorithm"
	HeaderStandardID        = "Webhook-Id"
	HeaderStandardTimestamp = "Webhook-Timestamp"
	HeaderStandardSignature = "Webhook-Signature"
	HeaderDeliveryID        = "Wophost-Delivery-Id"
	HeaderWophostSignature  = "Wophost-Signature"
)

const (
	secretPrefix   = "whsec_"
	minSecretBytes = 24
	maxSecretBytes = 64
)

// NewSecret returns a random secret that suits every signature scheme.
func NewSecret() string {
	var key [32]byte
	rand.Read(key[:])
	return spellSecret(key[:])
}

func spellSecret(key []byte) string { return secretPrefix + base64.StdEncoding.EncodeToString(key) }

// standardKey decodes a Standard Webhooks secret, and gives nil for any other.
func standardKey(secret string) []byte {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	key, err := base64.StdEncoding.DecodeString(encoded)
	// The decoder skips line breaks, which the other scheme would keep as part of its key.
	if !prefixed || err != nil || strings.ContainsAny(encoded, "\r\n") || len(key) < minSecretBytes || len(key) > maxSecretBytes {
		return nil
	}
	return key
}

// keyring is a secret and, for a while after a rotation, the one before it.
type keyring struct {
	Current           string `json:"current"`
	Previous          string `json:"previous,omitempty"`
	PreviousExpiresAt int64  `json:"previousExpiresAt,omitzero"`
}

func (k keyring) overlapping(now time.Time) bool { return now.UnixMilli() < k.PreviousExpiresAt }

// Sign sets the signature headers that this host would send with body. An empty
// messageID leaves out those of Standard Webhooks.
func Sign(header http.Header, secret, messageID string, at time.Time, body []byte) {
	keyring{Current: secret}.sign(header, messageID, at, body)
}

func (k keyring) sign(header http.Header, messageID string, at time.Time, body []byte) {
	// These headers hold one signature, so they change over when the overlap ends.
	secret := k.Current
	if k.overlapping(at) {
		secret = k.Previous
	}
	seconds := strconv.FormatInt(at.Unix(), 10)
	signature := signV1(secret, seconds, body)
	header[HeaderTimestamp] = []string{seconds}
	header[HeaderAlgorithm] = []string{AlgorithmV1}
	header[HeaderSignature] = []string{"sha256=" + signature}
	header[HeaderWophostSignature] = []string{"t=" + seconds + ",v1=" + signature}
	if messageID != "" {
		k.signStandard(header, messageID, at, body)
	}
}

func (k keyring) signStandard(header http.Header, messageID string, at time.Time, body []byte) {
	seconds := strconv.FormatInt(at.Unix(), 10)
	signatures := standardSignature(standardKey(k.Current), messageID, seconds, body)
	if previous := standardKey(k.Previous); previous != nil && k.overlapping(at) {
		signatures += " " + standardSignature(previous, messageID, seconds, body)
	}
	header[HeaderStandardID] = []string{messageID}
	header[HeaderStandardTimestamp] = []string{seconds}
	header[HeaderStandardSignature] = []string{signatures}
}

func signV1(secret, seconds string, body []byte) string {
	return hex.EncodeToString(mac([]byte(secret), seconds+".", body))
}

func standardSignature(key []byte, messageID, seconds string, body []byte) string {
	return "v1," + base64.StdEncoding.EncodeToString(mac(key, messageID+"."+seconds+".", body))
}

func mac(key []byte, prefix string, body []byte) []byte {
	hash := hmac.New(sha256.New, key)
	hash.Write([]byte(prefix))
	hash.Write(body)
	return hash.Sum(nil)
}
