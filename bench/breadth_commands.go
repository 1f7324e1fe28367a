package main

import (
	"context"
	"slices"
	"strings"
)

// invocation prepares a command, given the words that name it.
type invocation func(f *fixture, words []string) action

// with runs a command to its end. An argument comes from each of made, before the flags.
func with(flags string, made ...func(*fixture) string) invocation {
	return reading("a value for a command that reads one", flags, made...)
}

// reading is with for a command that needs a certain standard input.
func reading(input, flags string, made ...func(*fixture) string) invocation {
	return func(f *fixture, words []string) action {
		for _, argument := range made {
			words = append(words, strings.Fields(argument(f))...)
		}
		c := command(f.ctx, f.environment(), f.host.bench.wophost, append(words, strings.Fields(flags)...)...)
		c.Stdin = strings.NewReader(input)
		return func() error {
			_, err := output(c)
			return err
		}
	}
}

// started times a server until it prints its greeting, and then until it has stopped.
func started(greeting string, flags func(*fixture) []string) invocation {
	return func(f *fixture, words []string) action {
		words = append(words, flags(f)...)
		return func() error {
			p, err := spawn(f.ctx, f.host.dir, f.remote(), f.host.bench.wophost, words...)
			if err != nil {
				return err
			}
			defer p.stop()
			return p.awaitLog(f.ctx, greeting)
		}
	}
}

func (f *fixture) remote() []string {
	return []string{"WOPHOST_URL=http://" + f.address, "WOPHOST_KEY=" + f.key}
}

func (f *fixture) environment() []string {
	return slices.Concat(f.remote(), f.host.storage, []string{"WOPHOST_TENANT=" + f.name})
}

func workflowFile(f *fixture) string  { return f.newFile(".yaml", "id: "+sample+"\n"+f.definition()) }
func inputsFlag(f *fixture) string    { return "--inputs=" + f.newFile(".json", f.inputs) }
func echoURL(f *fixture) string       { return f.echo.url }
func sharedWebhook(f *fixture) string { return f.webhook }

var commands = map[string]invocation{
	"version": with(""), "rotate-token-key": with(""), "demo": with("--once"),
	"help": with(""), "completion bash": with(""), "completion fish": with(""), "completion powershell": with(""), "completion zsh": with(""),
	"backup":       with("", (*fixture).newPath),
	"egress check": with("--egress-allow-private", echoURL),
	// The whole suite waits out retries and time-outs, which says nothing of speed.
	"conformance": with("--only discovery"),
	"listen":      started("Receiving at", func(*fixture) []string { return []string{"--address", "127.0.0.1:0"} }),
	"serve": started("is listening", func(f *fixture) []string {
		return []string{"--listen", "127.0.0.1:0", "--data-dir", f.newPath(), "--workflows", workflowFile(f)}
	}),

	"rotate-master-key": with("", (*fixture).storeCopy), "move": moved, "mail test": mailed, "mcp wrap": wrapped,

	"tenants suspend": with("--reason bench", (*fixture).spareTenant), "tenants resume": with("", (*fixture).suspendedTenant),
	"tenants cancel-runs": with("", (*fixture).spareTenant),

	"audit list": with(""), "audit export": with(""), "audit verify": with(""),
	"workflows test": with("", (*fixture).testFile),
	"runs retry":     with("", (*fixture).newFailedRun), "runs why": with("", waitingRun),
	"approvals ask": with("Why?", (*fixture).newRun), "approvals reply": with("Because.", (*fixture).newAskedRun),
	"approvals reassign": with("--reason leave", (*fixture).newRun, fixed("--to"), (*fixture).newApprover),
	"approvals away":     with("--from "+lastDay+" --until "+lastDay, fixed("--delegate"), (*fixture).newApprover),
	"hooks set-secret":   reading(newSigningSecret(), "webhook", (*fixture).signedHook),
	"oauth set":          with("--client-id bench --host api.example.com", newName, fixed("--token-url"), echoURL),

	"slack manifest": with(""), "slack connect": func(f *fixture, words []string) action { return reading(f.slackToken()+" "+slackSecret, "")(f, words) },
	"slack status": with("", (*fixture).connected), "slack disconnect": with("", (*fixture).connected),
	"slack unlink": with("", (*fixture).newLinked),
	"slack link": with("", func(f *fixture) string {
		approver := f.newLinkable()
		return approver + " --user " + memberOf(approver)
	}),

	"keys list": with(""), "keys create": with("--subject colleague"), "keys revoke": with("", (*fixture).newKey),

	"tenants list": with(""), "tenants limit": with("--backlog none", func(f *fixture) string { return f.name }),

	"hooks list": with(""), "hooks get": with(sample + " webhook"), "hooks messages": with(sample + " webhook"), "hooks rotate-secret": with(sample + " webhook"),
	"oauth list": with(""), "oauth get": with("", (*fixture).newProvider), "oauth delete": with("", (*fixture).newProvider),

	"schedules list": with(""), "schedules get": with("schedule", (*fixture).activeSchedule),
	"schedules pause": with("schedule", (*fixture).activeSchedule), "schedules resume": with("schedule", (*fixture).pausedSchedule),
	"apply": with("", (*fixture).appliedFolder), "apply, dry run": with("--dry-run --prune", (*fixture).configFolder),

	"runs list": with(""), "runs get": with("", endedRun), "runs watch": with("", endedRun),
	"runs create": with("", fixed(sample), inputsFlag),
	"runs pause":  with("", (*fixture).newRun), "runs resume": with("", (*fixture).newPausedRun),
	"runs cancel": with("", (*fixture).newRun),

	"approvals list": with(""), "approvals stuck": with(""), "approvals get": with("", waitingRun),
	"approvals accept": with("", (*fixture).newRun),
	"approvals reject": with("", (*fixture).newRun),

	"approvers list": with("--limit 0"), "approvers get": with(admin),
	"approvers set":    with("--group approvers", newName),
	"approvers delete": with("", (*fixture).newApprover),

	"workflows list": with(""), "workflows get": with(sample),
	"workflows validate": with("", workflowFile),
	"workflows push":     with("", workflowFile),
	"workflows delete":   with("", (*fixture).newWorkflow),

	"secrets list": with(""), "secrets set": with("--host api.example.com", newName), "secrets delete": with("", (*fixture).newSecret),

	"webhooks list": with(""), "webhooks origins": with(""), "webhooks get": with("", sharedWebhook), "webhooks callback-secret": with(""),
	"webhooks create":        with("--event run.failed --tag unused", echoURL),
	"webhooks update":        with("--method put", (*fixture).newWebhook),
	"webhooks ping":          with("", (*fixture).newWebhook),
	"webhooks pause":         with("", (*fixture).newWebhook),
	"webhooks resume":        with("", (*fixture).newPausedWebhook),
	"webhooks rotate-secret": with("--secret "+newSigningSecret(), (*fixture).newWebhook),
	"webhooks delete":        with("", (*fixture).newWebhook),

	"deliveries list": with("--limit 0"), "deliveries get": with("", sharedDelivery),
	"deliveries redeliver":      with("", sharedDelivery),
	"deliveries redeliver-dead": with("--since 1h"),
}

var (
	// ofSQLite work on a copy of the store. PostgreSQL is copied with its own tools.
	ofSQLite   = []string{"backup", "move", "rotate-master-key"}
	ofNoTenant = []string{"version", "help", "completion", "demo", "egress", "conformance", "listen", "mail", "tenants", "rotate-token-key"}
)

func commandProbes(ctx context.Context, h *host) ([]probe, error) {
	existing, err := h.bench.commandsUnder(ctx, nil)
	if err != nil {
		return nil, err
	}
	probes := probesOf(commands, func(name string, prepare invocation, f *fixture) action {
		return prepare(f, strings.Fields(name))
	})
	probes = slices.DeleteFunc(probes, func(p probe) bool {
		return h.database != nil && slices.Contains(ofSQLite, p.name) || p.name == "move" && !h.bench.engines.has(postgres)
	})
	for i, p := range probes {
		first, _, _ := strings.Cut(p.name, " ")
		probes[i].once = slices.Contains(ofSQLite, first) || slices.Contains(ofNoTenant, first)
	}
	// Those that copy the store go before the rest add to it.
	slices.SortStableFunc(probes, func(a, b probe) int { return slices.Index(ofSQLite, b.name) - slices.Index(ofSQLite, a.name) })
	return probes, checkCover(existing, commands)
}

// commandsUnder walks the commands as a shell's completion does. Only a command has a description after a tab.
func (b *bench) commandsUnder(ctx context.Context, words []string) (found []string, err error) {
	if slices.Equal(words, []string{"help"}) {
		return words, nil // it completes to every other command
	}
	offered, err := output(command(ctx, nil, b.wophost, slices.Concat([]string{"__complete"}, words, []string{""})...))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(offered) {
		if word, _, described := strings.Cut(line, "\t"); described && !strings.HasPrefix(word, "-") {
			under, err := b.commandsUnder(ctx, append(slices.Clone(words), word))
			if err != nil {
				return nil, err
			}
			found = append(found, under...)
		}
	}
	if found == nil {
		found = []string{strings.Join(words, " ")}
	}
	return found, nil
}
