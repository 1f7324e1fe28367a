package httpapi

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/wophost/wophost/internal/discovery"
	"github.com/wophost/wophost/internal/fault"
)

var (
	versionHeader  = http.CanonicalHeaderKey("OpenWOP-Version")
	servedVersion  = []string{discovery.ProtocolVersion}
	versionGrammar = regexp.MustCompile(`^(0|[1-9][0-9]*)(\.[0-9]+)?$`)
)

// negotiate stamps the response with the protocol's version, and refuses a
// request for another major.
func (c *call) negotiate() error {
	c.response.Header()["OpenWOP-Version"] = servedVersion
	asked := c.request.Header.Get(versionHeader)
	isOldPath := strings.HasPrefix(c.request.URL.Path, "/v1/")
	if asked == "" || asked == discovery.ProtocolVersion && !isOldPath {
		return nil
	}
	match := versionGrammar.FindStringSubmatch(asked)
	switch {
	case match == nil:
		return fault.Invalid("OpenWOP-Version", "OpenWOP-Version must be a major, or a major and a minor, such as "+discovery.ProtocolVersion)
	case isOldPath && match[1] != "1":
		return fault.New(fault.ProtocolVersionMismatch, "paths under /v1 belong to major 1; leave the prefix out")
	case !isOldPath && match[1] != "2":
		return fault.New(fault.ProtocolVersionUnsupported, "this host serves OpenWOP "+discovery.ProtocolVersion+" only").
			With(fault.Details{ProtocolVersions: servedVersion})
	}
	return nil
}
