// The package comes without types.
declare module "kafkajs-snappy" {
  export default function codec(): unknown;
}
