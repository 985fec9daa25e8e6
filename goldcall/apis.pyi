from apis import *
