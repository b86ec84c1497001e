// Command example does what a controller would: it creates a ConfigMap, and
// records it for a cluster so that it goes with that cluster.
//
//	go run ./api/client/example DATA-DIR NAMESPACE CLUSTER
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	core "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/clientcmd"

	"inventoryd.dev/inventoryd/api/client"
	"inventoryd.dev/inventoryd/api/wire"
	"inventoryd.dev/inventoryd/model"
)

func main() {
	if len(os.Args) != 4 {
		log.Fatal("usage: example DATA-DIR NAMESPACE CLUSTER")
	}
	// In a pod, use client.Remote with the ServiceAccount's token file.
	if err := run(client.Local(os.Args[1]), model.Key{Namespace: os.Args[2], Name: os.Args[3]}); err != nil {
		log.Fatal(err)
	}
}

func run(inventory *client.Client, cluster model.Key) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	config, err := clientcmd.BuildConfigFromKubeconfigGetter("", clientcmd.NewDefaultClientConfigLoadingRules().Load)
	if err != nil {
		return err
	}
	kube, err := core.NewForConfig(config)
	if err != nil {
		return err
	}
	made, err := kube.ConfigMaps(cluster.Namespace).Create(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{GenerateName: "example-"}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}

	// A repeat changes nothing, so a call whose answer was lost is simply sent again.
	record := wire.Record{UID: string(made.UID), APIVersion: "v1", Kind: "ConfigMap", Namespace: made.Namespace, Name: made.Name}
	for _, err = inventory.Record(ctx, cluster, record); client.Transient(err); _, err = inventory.Record(ctx, cluster, record) {
		time.Sleep(time.Second)
	}
	if err != nil {
		return err
	}

	plan, err := inventory.Plan(ctx, cluster, client.Filter{Action: model.Delete})
	if err != nil {
		return err
	}
	for _, verdict := range plan.Items {
		fmt.Println(verdict.Ref, "goes with", cluster)
	}
	return nil
}
