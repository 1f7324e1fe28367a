package httpapi

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/labstack/echo/v4"
	"github.com/labstack/echo/v4/middleware"
)

// allowOrigins lets pages of the listed origins call the API. Cookies are never
// allowed: the API takes its credential from a header.
func (s *Server) allowOrigins(operations []*operation) error {
	if len(s.CORSOrigins) == 0 {
		return nil
	}
	config := middleware.CORSConfig{
		// The middleware would answer any OPTIONS as a preflight, a health check's too.
		Skipper: func(e echo.Context) bool {
			return e.Request().Method == http.MethodOptions && e.Request().Header.Get("Origin") == ""
		},
		AllowHeaders:  []string{"Authorization", "Content-Type", "Accept", "Accept-Language", "Cache-Control", "OpenWOP-Client-Version", "traceparent", "tracestate"},
		ExposeHeaders: []string{"OpenWOP-Version", "OpenWOP-Idempotent-Replay", "ETag", "Preference-Applied", "Retry-After", "WWW-Authenticate"},
		MaxAge:        600,
	}
	for _, listed := range s.CORSOrigins {
		origin, err := ParseOrigin(listed)
		if err != nil {
			return err
		}
		config.AllowOrigins = append(config.AllowOrigins, origin)
	}
	for _, op := range operations {
		config.AllowMethods = append(config.AllowMethods, op.method)
		for _, p := range op.parameters {
			if p.in == openapi3.ParameterInHeader {
				config.AllowHeaders = append(config.AllowHeaders, p.name)
			}
		}
	}
	config.AllowMethods = slices.Compact(slices.Sorted(slices.Values(config.AllowMethods)))
	config.AllowHeaders = slices.Compact(slices.Sorted(slices.Values(config.AllowHeaders)))
	s.router.Use(middleware.CORSWithConfig(config))
	return nil
}

// ParseOrigin returns an origin as a browser sends it.
func ParseOrigin(listed string) (string, error) {
	if listed == "*" {
		return listed, nil
	}
	origin := strings.ToLower(strings.TrimSuffix(listed, "/"))
	parsed, err := url.Parse(origin)
	if err != nil || parsed.Host == "" || origin != parsed.Scheme+"://"+parsed.Host {
		return "", fmt.Errorf("the CORS origin %q must be a scheme and a host, such as https://app.example.com", listed)
	}
	if defaultPort, known := map[string]string{"http": ":80", "https": ":443"}[parsed.Scheme]; known {
		origin = strings.TrimSuffix(origin, defaultPort)
	}
	return origin, nil
}
