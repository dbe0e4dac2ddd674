package scenario

import (
	"context"
	"slices"
	"strings"

	"github.com/klamm/klamm/internal/compat/protocol"
	"github.com/klamm/klamm/internal/compat/report"
)

// CrossRow is the row in which every driver reads what this one wrote.
func CrossRow(writer Client) report.Scenario {
	return report.Scenario{Name: "cross/" + writer.Name, Summary: "What " + writer.Name + " wrote is read, in every codec that both have"}
}

// Cross has one driver write a topic in each of its codecs, and then each reader in turn read them.
func Cross(ctx context.Context, target Target, writer Client, readers []Client, done func(reader int, o Outcome)) {
	name := CrossRow(writer).Name
	written := map[string][]protocol.Record{}
	source := newTrial(ctx, target, writer)
	source.play(Scenario{Name: name, Needs: "produce", run: func(t *trial) {
		for _, c := range codecsOf(writer) {
			records := compressible(t.topic(1, "compression.type", "producer"))
			records[1].Key = nil
			if writer.has(protocol.Headers) {
				records[2].Headers = []protocol.Header{{Key: "from", Value: []byte("the writer")}}
			}
			written[c.name] = plain(t.produceInCodec(c, records))
		}
	}})
	outcomes := make([]Outcome, len(readers))
	for i, reader := range readers {
		if source.outcome.Status != report.Passed {
			outcomes[i].Result = source.outcome.Result
			outcomes[i].Note = strings.TrimSuffix("as the writer: "+outcomes[i].Note, ": ")
			continue
		}
		outcomes[i] = Scenario{Name: name, Needs: reading, run: func(t *trial) {
			var topics, names []string
			var want []protocol.Record
			for _, c := range codecsOf(reader) {
				if records, ok := written[c.name]; ok {
					topics, names, want = append(topics, records[0].Topic), append(names, c.name), append(want, records...)
				}
			}
			t.consume(settings{}, 1, topics...).expect(want)
			if len(names) > 1 {
				t.note("%s", strings.Join(names[1:], ", "))
			}
		}}.Run(ctx, target, reader)
	}
	source.outcome.Note = ""
	source.cleanUp()
	for i, o := range outcomes {
		o.Note = strings.TrimSpace(o.Note + " " + source.outcome.Note)
		if readers[i].Name == writer.Name {
			o.APIs = append(o.APIs, source.outcome.APIs...)
		}
		done(i, o)
	}
}

func codecsOf(c Client) []codec {
	return slices.DeleteFunc(slices.Clone(codecs), func(k codec) bool { return k.name != "none" && !c.has(protocol.Feature(k.name)) })
}
