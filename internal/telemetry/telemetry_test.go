package telemetry

import (
	"net/http"
	"strings"
	"testing"
)

func TestEndpointFollowsTheStandardVariables(t *testing.T) {
	const base = "OTEL_EXPORTER_OTLP_ENDPOINT=http://collector:4318"
	for variables, want := range map[string]string{
		"":              "",
		base:            "http://collector:4318/v1/traces",
		base + "/otlp/": "http://collector:4318/otlp/v1/traces",
		base + " OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=https://traces.example.com/in":              "https://traces.example.com/in",
		base + " OTEL_SDK_DISABLED=TRUE":                                                        "",
		base + " OTEL_TRACES_EXPORTER=none":                                                     "",
		base + " OTEL_EXPORTER_OTLP_PROTOCOL=grpc":                                              "error",
		base + " OTEL_EXPORTER_OTLP_PROTOCOL=grpc OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/json": "http://collector:4318/v1/traces",
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318":                                            "error",
	} {
		environment := map[string]string{}
		for variable := range strings.FieldsSeq(variables) {
			name, value, _ := strings.Cut(variable, "=")
			environment[name] = value
		}
		got, err := Endpoint(func(name string) string { return environment[name] })
		if err != nil {
			got = "error"
		}
		if got != want {
			t.Errorf("%s gives %q (%v), want %q", variables, got, err, want)
		}
	}
}

func TestARequestCostsNothingWhenTracingIsOff(t *testing.T) {
	var off *Tracer
	ctx, header := t.Context(), http.Header{"Traceparent": {"00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}}
	allocations := testing.AllocsPerRun(100, func() {
		if kept := Requested(off.WithRequest(ctx, header)); kept != "" {
			t.Fatalf("%s was kept", kept)
		}
	})
	if allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}
