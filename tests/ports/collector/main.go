// Runs the OpenTelemetry collector's OTLP receiver at ADDRESS until standard input ends. It prints
// an empty object once it listens, and then each request that it accepts, as a line of OTLP's JSON.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/xconsumer"
	"go.opentelemetry.io/collector/pdata/pprofile"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
	"go.opentelemetry.io/collector/receiver/xreceiver"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func printProfiles(_ context.Context, profiles pprofile.Profiles) error {
	line, err := (&pprofile.JSONMarshaler{}).MarshalProfiles(profiles)
	check(err)
	_, err = fmt.Printf("%s\n", line)
	return err
}

func main() {
	factory := otlpreceiver.NewFactory().(xreceiver.Factory)
	config := factory.CreateDefaultConfig()
	http := map[string]any{"http": map[string]any{"endpoint": os.Args[1]}}
	check(confmap.NewFromStringMap(map[string]any{"protocols": http}).Unmarshal(config))
	consumer, err := xconsumer.NewProfiles(printProfiles)
	check(err)
	settings := receivertest.NewNopSettings(factory.Type())
	receiver, err := factory.CreateProfiles(context.Background(), settings, config, consumer)
	check(err)
	check(receiver.Start(context.Background(), componenttest.NewNopHost()))
	fmt.Println("{}")
	_, err = io.Copy(io.Discard, os.Stdin)
	check(err)
	check(receiver.Shutdown(context.Background()))
}
